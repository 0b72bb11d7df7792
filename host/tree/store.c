/* Writes and reads entries in the order that they have in memory. Reading trusts nothing: a name
 * from the file is later opened. */

#include "tree/store.h"

#include "tree/digest.h"

#include <endian.h>
#include <limits.h>
#include <sodium/crypto_generichash.h>
#include <string.h>

#define MAGIC "cordon-manifest\n"

enum {
    VERSION = 1,
    MAGIC_BYTES = sizeof MAGIC - 1,
    CHECKSUM_BYTES = 32
};

typedef struct reader {
    const char *at, *end;
    bool failed; /* sticks */
} reader;

static void put_number(cd_buffer *bytes, uint64_t value, size_t size) {
    value = htole64(value);
    cd_buffer_append(bytes, &value, size);
}

static void put_text(cd_buffer *bytes, const char *text) {
    cd_buffer_append(bytes, text, strlen(text) + 1);
}

static void put_list(cd_buffer *bytes, const cd_buffer *list) {
    put_number(bytes, list->length, 4);
    cd_buffer_append(bytes, list->data, list->length);
}

static bool stores_digest(const cd_tree *tree, const cd_entry *entry) {
    return S_ISREG(entry->stamp.mode) && (tree->flags & CD_TREE_HASHED);
}

static void put_entry(cd_buffer *bytes, const cd_tree *tree, uint32_t index) {
    const cd_entry *entry = &tree->entries[index];
    put_number(bytes, entry->parent, 4);
    put_text(bytes, cd_tree_name(tree, index));
    put_number(bytes, entry->stamp.mode, 4);
    put_number(bytes, entry->stamp.device, 8);
    put_number(bytes, entry->stamp.inode, 8);
    put_number(bytes, (uint64_t)entry->stamp.size, 8);
    put_number(bytes, (uint64_t)entry->stamp.ctime_ns, 8);
    put_number(bytes, (uint64_t)entry->stamp.mtime_ns, 8);
    if (S_ISLNK(entry->stamp.mode))
        put_text(bytes, cd_tree_target(tree, index));
    if (stores_digest(tree, entry))
        cd_buffer_append(bytes, entry->digest, sizeof entry->digest);
}

/* Starting libsodium picks a faster BLAKE2b, but costs more than that saves on a small file. */
static void checksum(const char *bytes, size_t length, uint8_t sum[CHECKSUM_BYTES]) {
    cd_error ignored;
    if (length > 64 * (size_t)1024)
        cd_sodium_start(&ignored);
    crypto_generichash(sum, CHECKSUM_BYTES, (const uint8_t *)bytes, length, NULL, 0);
}

int cd_tree_encode(const cd_tree *tree, cd_buffer *bytes, cd_error *error) {
    cd_buffer_append(bytes, MAGIC, MAGIC_BYTES);
    put_number(bytes, VERSION, 4);
    put_number(bytes, tree->flags, 4);
    put_number(bytes, (uint64_t)tree->seen_ns, 8);
    put_list(bytes, &tree->exclude);
    put_list(bytes, &tree->include);
    put_number(bytes, tree->count, 4);
    for (uint32_t index = 0; index < tree->count; index++)
        put_entry(bytes, tree, index);
    uint8_t sum[CHECKSUM_BYTES];
    checksum(bytes->data, bytes->length, sum);
    return cd_buffer_append(bytes, sum, sizeof sum) ? 0 : cd_fail_memory(error);
}

static const char *take(reader *in, size_t size) {
    in->failed |= (size_t)(in->end - in->at) < size;
    if (in->failed)
        return NULL;
    in->at += size;
    return in->at - size;
}

static void take_into(reader *in, void *into, size_t size) {
    const char *bytes = take(in, size);
    if (bytes)
        memcpy(into, bytes, size);
}

static uint64_t take_number(reader *in, size_t size) {
    uint64_t value = 0;
    take_into(in, &value, size);
    return le64toh(value);
}

static const char *take_text(reader *in) {
    size_t length = strnlen(in->at, (size_t)(in->end - in->at));
    in->failed |= length > PATH_MAX;
    const char *text = take(in, length + 1);
    return text ? text : "";
}

static bool take_list(reader *in, cd_buffer *list) {
    size_t length = take_number(in, 4);
    const char *bytes = take(in, length);
    in->failed |= bytes && length > 0 && bytes[length - 1] != '\0';
    return !in->failed && cd_buffer_append(list, bytes, length);
}

static bool may_follow(const cd_tree *tree, uint32_t parent, const char *name) {
    if (parent >= tree->count || !S_ISDIR(tree->entries[parent].stamp.mode) || !*name ||
        strchr(name, '/') || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return false;
    uint32_t last = tree->count - 1;
    return tree->entries[parent].count == 0 ||
           (tree->entries[last].parent == parent && strcmp(cd_tree_name(tree, last), name) < 0);
}

/* These return false for bad input, which sets `in->failed`, and when memory runs out. */
static bool take_entry(reader *in, cd_tree *tree, bool root) {
    uint32_t parent = (uint32_t)take_number(in, 4);
    const char *name = take_text(in);
    in->failed |= root ? parent != 0 || *name : !may_follow(tree, parent, name);
    if (in->failed)
        return false;
    cd_entry *entry = root ? tree->entries : cd_tree_add(tree, parent, name);
    if (!entry)
        return false;
    uint32_t mode = entry->stamp.mode = (uint32_t)take_number(in, 4);
    entry->stamp.device = take_number(in, 8);
    entry->stamp.inode = take_number(in, 8);
    entry->stamp.size = (int64_t)take_number(in, 8);
    entry->stamp.ctime_ns = (int64_t)take_number(in, 8);
    entry->stamp.mtime_ns = (int64_t)take_number(in, 8);
    if (S_ISLNK(mode) && !cd_tree_add_text(tree, take_text(in), &entry->target))
        return false;
    if (stores_digest(tree, entry))
        take_into(in, entry->digest, sizeof entry->digest);
    in->failed |=
        entry->stamp.size < 0 || !(S_ISDIR(mode) || (!root && (S_ISREG(mode) || S_ISLNK(mode))));
    return !in->failed;
}

static bool take_tree(reader *in, cd_tree *tree) {
    tree->flags = (unsigned)take_number(in, 4);
    tree->seen_ns = (int64_t)take_number(in, 8);
    if (!take_list(in, &tree->exclude) || !take_list(in, &tree->include))
        return false;
    uint64_t count = take_number(in, 4);
    for (uint64_t index = 0; index < count; index++)
        if (!take_entry(in, tree, index == 0))
            return false;
    in->failed |= count == 0 || in->at != in->end || (tree->flags & CD_TREE_KEEP_SPECIAL) ||
                  tree->flags > CD_TREE_ALL_FLAGS;
    return !in->failed;
}

static int damaged(const char *path, cd_error *error) {
    return cd_fail(error, "corrupt", "the manifest %s is damaged", path);
}

static int decode(cd_tree *tree, const cd_buffer *bytes, const char *path, cd_error *error) {
    if (bytes->length < MAGIC_BYTES || memcmp(bytes->data, MAGIC, MAGIC_BYTES) != 0)
        return cd_fail(error, "corrupt", "%s is not a manifest", path);
    reader in = {bytes->data + MAGIC_BYTES, bytes->data + bytes->length, false};
    uint64_t version = take_number(&in, 4);
    if (version > VERSION)
        return cd_fail(error, "too_new", "the manifest %s has format %u, from a later cordon", path,
                       (unsigned)version);
    if (version != VERSION || in.end - in.at < CHECKSUM_BYTES)
        return damaged(path, error);
    uint8_t sum[CHECKSUM_BYTES];
    in.end -= sizeof sum;
    checksum(bytes->data, bytes->length - sizeof sum, sum);
    in.failed = memcmp(sum, in.end, sizeof sum) != 0;
    if (take_tree(&in, tree))
        return 0;
    return in.failed ? damaged(path, error) : cd_fail_memory(error);
}

cd_tree *cd_tree_decode(const cd_buffer *bytes, const char *path, cd_crypto *crypto,
                        cd_error *error) {
    cd_tree *tree = cd_tree_new(bytes->heap);
    if (!tree)
        cd_fail_memory(error);
    if (!tree || decode(tree, bytes, path, error) < 0) {
        cd_tree_release(tree);
        return NULL;
    }
    cd_tree_compact(tree);
    if (tree->flags & CD_TREE_HASHED)
        cd_tree_seal(tree, crypto);
    return tree;
}
