/* Writes checksum lines, escaping names as coreutils does. */

#include "tree/checksums.h"

#include "tree/pass.h"

#include <string.h>

enum {
    MAX_LINE_BYTES = 256 << 20
};

typedef struct sum {
    uint8_t bytes[CD_DIGEST_MAX];
    size_t length;
} sum;

typedef struct job {
    cd_digest_kind kind;
    cd_crypto *crypto;
    sum *sums;
} job;

static char *put_escaped(char *at, const char *path) {
    for (; *path; path++) {
        char byte = *path;
        if (byte == '\\' || byte == '\n' || byte == '\r')
            *at++ = '\\';
        if (byte == '\n' || byte == '\r')
            byte = byte == '\n' ? 'n' : 'r';
        *at++ = byte;
    }
    return at;
}

static int add_line(cd_buffer *lines, const uint8_t *digest, size_t length, const char *path,
                    const cd_site *site) {
    static const char digits[] = "0123456789abcdef";
    if (lines->length > MAX_LINE_BYTES)
        return cd_fail(site->error, "too_large", "the checksums take more than 256 MiB");
    char *at = cd_buffer_reserve(lines, 2 * length + 2 * strlen(path) + 4);
    if (!at)
        return cd_fail_memory(site->error);
    if (strpbrk(path, "\\\n\r"))
        *at++ = '\\';
    for (size_t i = 0; i < length; i++) {
        *at++ = digits[digest[i] >> 4];
        *at++ = digits[digest[i] & 15];
    }
    *at++ = ' ';
    *at++ = ' ';
    at = put_escaped(at, path);
    *at++ = '\n';
    lines->length = (size_t)(at - lines->data);
    return cd_site_poll(site);
}

int cd_tree_checksums(const cd_tree *tree, const char *prefix, const cd_site *site,
                      cd_buffer *lines) {
    cd_buffer path = {.heap = lines->heap};
    cd_buffer_append(&path, prefix, strlen(prefix));
    size_t base = path.length;
    int status = 0;
    for (uint32_t index = 0; status == 0 && index != CD_NO_ENTRY;
         index = cd_tree_next(tree, index)) {
        const cd_entry *entry = &tree->entries[index];
        path.length = base;
        if (S_ISREG(entry->stamp.mode))
            status = cd_tree_append_path(tree, index, &path)
                         ? add_line(lines, entry->digest, sizeof entry->digest, path.data, site)
                         : cd_fail_memory(site->error);
    }
    cd_buffer_free(&path);
    return status;
}

static int hash_named(cd_visitor *visitor, uint32_t index) {
    job *work = visitor->context;
    const cd_site *site = &visitor->site;
    cd_progress own = {.cancelled = site->progress ? site->progress->cancelled : NULL};
    cd_digest digest;
    if (cd_digest_init(&digest, work->kind, work->crypto, site->error) < 0 ||
        cd_digest_add_file(&digest, cd_tree_name(visitor->tree, index), &own, site->error) < 0)
        return -1;
    work->sums[index].length = cd_digest_peek(&digest, work->sums[index].bytes);
    cd_site_advance(site, 1);
    return 0;
}

/* A pass runs over a tree, so the paths become the names in a flat one. Their sizes are unknown,
 * and each counts as large enough to be claimed alone. */
static bool add_paths(cd_tree *list, cd_bytes paths) {
    const char *text = paths.data;
    for (size_t at = 0; at < paths.length; at += strlen(text + at) + 1) {
        cd_entry *entry = cd_tree_add(list, 0, text + at);
        if (!entry)
            return false;
        entry->stamp.size = CD_PASS_RUN_BYTES;
        list->bytes += CD_PASS_RUN_BYTES;
    }
    return true;
}

int cd_file_checksums(cd_bytes paths, cd_digest_kind kind, cd_crypto *crypto, const cd_site *site,
                      cd_buffer *lines) {
    cd_tree *list = cd_tree_new(lines->heap);
    sum *sums =
        list && add_paths(list, paths) ? cd_alloc(lines->heap, list->count * sizeof *sums) : NULL;
    if (!sums) {
        cd_tree_release(list);
        return cd_fail_memory(site->error);
    }
    cd_site_expect(site, list->count - 1);
    job work = {kind, crypto, sums};
    cd_pass pass = {.visit = hash_named, .context = &work, .reads_contents = true};
    int status = cd_pass_run(list, site, &pass);
    for (uint32_t index = 1; status == 0 && index < list->count; index++)
        status =
            add_line(lines, sums[index].bytes, sums[index].length, cd_tree_name(list, index), site);
    cd_free(lines->heap, sums);
    cd_tree_release(list);
    return status;
}
