/* Hashes files on every core, then each directory over its children, from the leaves up. */

#include "tree/digest.h"

#include "base/io.h"
#include "crypto/sha256.h"
#include "tree/pass.h"

#include <errno.h>
#include <string.h>

typedef struct job {
    cd_tree *tree;
    cd_crypto *crypto;
    bool *wanted; /* for each entry, whether to read it */
} job;

static char tag_of(uint32_t mode) {
    if (S_ISREG(mode))
        return mode & S_IXUSR ? 'x' : 'f';
    return S_ISDIR(mode) ? 'd' : 'l';
}

static void seal_directory(cd_tree *tree, cd_entry *directory, cd_crypto *crypto) {
    static const char domain[] = "cordon-tree-1";
    /* Gathered, since only runs of whole blocks go to the faster implementation. */
    char gathered[8192];
    size_t used = sizeof domain;
    memcpy(gathered, domain, used);
    cd_sha256 hash;
    cd_sha256_init(&hash, crypto);
    for (uint32_t child = directory->first; child < directory->first + directory->count; child++) {
        const char *name = cd_tree_name(tree, child);
        size_t size = strlen(name) + 1;
        if (used + 1 + size + CD_TREE_DIGEST_BYTES > sizeof gathered) {
            cd_sha256_update(&hash, gathered, used);
            used = 0;
        }
        gathered[used++] = tag_of(tree->entries[child].stamp.mode);
        memcpy(gathered + used, name, size);
        memcpy(gathered + used + size, tree->entries[child].digest, CD_TREE_DIGEST_BYTES);
        used += size + CD_TREE_DIGEST_BYTES;
    }
    cd_sha256_update(&hash, gathered, used);
    cd_sha256_final(&hash, directory->digest);
}

void cd_tree_seal(cd_tree *tree, cd_crypto *crypto) {
    for (uint32_t index = tree->count; index-- > 0;) {
        cd_entry *entry = &tree->entries[index];
        const char *target = cd_tree_target(tree, index);
        if (S_ISDIR(entry->stamp.mode))
            seal_directory(tree, entry, crypto);
        else if (S_ISLNK(entry->stamp.mode))
            cd_sha256_bytes(crypto, target, strlen(target), entry->digest);
    }
}

static int hash_entry(cd_visitor *visitor, uint32_t index) {
    job *work = visitor->context;
    if (!work->wanted[index])
        return 0;
    cd_tree *tree = work->tree;
    cd_entry *entry = &tree->entries[index];
    struct stat status;
    CD_AUTO_CLOSE int fd = cd_visitor_open(visitor, index, &status);
    if (fd < 0) {
        entry->gone = cd_errno_is_excused(tree->flags);
        return entry->gone ? 0 : cd_fail_entry(tree, index, &visitor->site);
    }
    if (tree->flags & CD_TREE_LIVE)
        entry->stamp = cd_stamp_of(&status);
    if (status.st_size == 0) {
        cd_sha256_bytes(work->crypto, "", 0, entry->digest);
        return 0;
    }
    cd_source source = {fd, "a file", visitor->site.progress, status.st_size};
    if (cd_sha256_file(work->crypto, &source, entry->digest, visitor->site.error) >= 0)
        return 0;
    errno = visitor->site.error->number;
    return errno ? cd_fail_entry(tree, index, &visitor->site) : -1;
}

/* `twin` is the entry of the same path in the previous tree. */
static bool needs_reading(cd_entry *entry, const cd_hashing *hashing, uint32_t twin) {
    const cd_tree *previous = hashing->previous;
    const cd_entry *old = !previous || twin == CD_NO_ENTRY ? NULL : &previous->entries[twin];
    if (!old || !S_ISREG(old->stamp.mode) || old->stamp.size != entry->stamp.size)
        return !hashing->only_to_compare;
    if (!hashing->reuse || !(previous->flags & CD_TREE_HASHED) ||
        !cd_stamp_equal(&old->stamp, &entry->stamp) || cd_tree_is_fresh(previous, twin))
        return true;
    memcpy(entry->digest, old->digest, sizeof entry->digest);
    return false;
}

/* Marks the files to read, and returns their bytes. */
static int64_t plan(job *work, const cd_hashing *hashing, uint32_t *twins) {
    cd_tree *tree = work->tree;
    uint64_t bytes = 0;
    twins[0] = hashing->previous ? 0 : CD_NO_ENTRY;
    for (uint32_t index = 1; index < tree->count; index++) {
        cd_entry *entry = &tree->entries[index];
        const char *name = cd_tree_name(tree, index);
        twins[index] = cd_tree_child(hashing->previous, twins[entry->parent], name, strlen(name));
        work->wanted[index] =
            S_ISREG(entry->stamp.mode) && needs_reading(entry, hashing, twins[index]);
        bytes += work->wanted[index] ? (uint64_t)entry->stamp.size : 0;
    }
    return (int64_t)(bytes & INT64_MAX);
}

int cd_tree_hash(cd_tree *tree, const cd_site *site, const cd_hashing *hashing) {
    uint32_t *twins = cd_alloc(tree->heap, tree->count * (sizeof *twins + sizeof(bool)));
    if (!twins)
        return cd_fail_memory(site->error);
    job work = {tree, hashing->crypto, (bool *)(twins + tree->count)};
    int64_t bytes = plan(&work, hashing, twins);
    cd_site_expect(site, bytes);
    cd_crypto_expect(hashing->crypto, (uint64_t)bytes + (uint64_t)tree->count * 48);
    cd_pass pass = {.visit = hash_entry, .context = &work, .reads_contents = true};
    int status = cd_pass_run(tree, site, &pass);
    cd_free(tree->heap, twins);
    if (status < 0)
        return -1;
    cd_tree_compact(tree);
    if (!(tree->flags & CD_TREE_LIVE) && cd_tree_check_stamps(tree, site) < 0)
        return -1;
    cd_tree_seal(tree, hashing->crypto);
    tree->flags |= CD_TREE_HASHED;
    return 0;
}
