/* Compares two trees by walking them in step, and lists the matches in one. */

#include "tree/paths.h"

#include "tree/glob.h"
#include "tree/pass.h"

#include <string.h>

/* The paths of a very deep tree take room as the square of its size. */
enum {
    MAX_RECORD_BYTES = 256 << 20
};

static int add_record(const cd_tree *tree, uint32_t index, char tag, const cd_site *site,
                      cd_buffer *records) {
    if (records->length > MAX_RECORD_BYTES)
        return cd_fail(site->error, "too_large", "the paths to list take more than 256 MiB");
    if (!cd_buffer_append(records, &tag, 1) || !cd_tree_append_path(tree, index, records))
        return cd_fail_memory(site->error);
    return cd_site_poll(site);
}

static bool differ(const cd_tree *before, uint32_t old, const cd_tree *after, uint32_t new) {
    const cd_entry *left = &before->entries[old];
    const cd_entry *right = &after->entries[new];
    uint32_t mode = left->stamp.mode;
    uint32_t changed_bits = mode ^ right->stamp.mode;
    if (changed_bits & S_IFMT)
        return true;
    if (S_ISDIR(mode))
        return false;
    if (S_ISLNK(mode))
        return strcmp(cd_tree_target(before, old), cd_tree_target(after, new)) != 0;
    if (!(before->flags & after->flags & CD_TREE_HASHED))
        return !cd_stamp_equal(&left->stamp, &right->stamp);
    return (changed_bits & S_IXUSR) ||
           memcmp(left->digest, right->digest, sizeof left->digest) != 0;
}

/* Both walks have passed the same paths, so the deeper entry comes first, and two of one depth are
 * in directories of the same path. */
static int order_of(const cd_tree *before, uint32_t old, const cd_tree *after, uint32_t new) {
    if (old == CD_NO_ENTRY || new == CD_NO_ENTRY)
        return old == CD_NO_ENTRY ? 1 : -1;
    if (before->entries[old].depth != after->entries[new].depth)
        return before->entries[old].depth > after->entries[new].depth ? -1 : 1;
    return strcmp(cd_tree_name(before, old), cd_tree_name(after, new));
}

int cd_tree_diff(const cd_tree *before, const cd_tree *after, const cd_site *site,
                 cd_buffer *records) {
    int status = 0;
    for (uint32_t old = 0, new = 0; status == 0 && (old != CD_NO_ENTRY || new != CD_NO_ENTRY);) {
        int order = order_of(before, old, after, new);
        if (order < 0 && before->entries[old].count == 0)
            status = add_record(before, old, 'd', site, records);
        else if (order > 0 && after->entries[new].count == 0)
            status = add_record(after, new, 'a', site, records);
        else if (order == 0 && differ(before, old, after, new))
            status = add_record(after, new, 'm', site, records);
        if (order <= 0)
            old = cd_tree_next(before, old);
        if (order >= 0)
            new = cd_tree_next(after, new);
    }
    return status;
}

/* Turns the path of the entry visited before, at `*depth`, into that of the next. */
static bool move_path(cd_buffer *path, uint32_t *depth, const cd_tree *tree, uint32_t index) {
    for (; *depth >= tree->entries[index].depth; --*depth) {
        const char *slash = path->data ? memrchr(path->data, '/', path->length) : NULL;
        path->length = slash ? (size_t)(slash - path->data) : 0;
    }
    const char *name = cd_tree_name(tree, index);
    cd_buffer_append(path, "/", (*depth)++ > 0);
    return cd_buffer_append(path, name, strlen(name));
}

static int list_matches(const cd_tree *tree, const cd_globs *globs, bool contents,
                        const cd_site *site, cd_buffer *records) {
    uint32_t match_depth = CD_NO_ENTRY; /* of the match that the walk is below */
    uint32_t depth = 0;
    __attribute__((cleanup(cd_buffer_free))) cd_buffer path = {.heap = tree->heap};
    for (uint32_t index = cd_tree_next(tree, 0); index != CD_NO_ENTRY;) {
        if (!move_path(&path, &depth, tree, index))
            return cd_fail_memory(site->error);
        bool is_directory = S_ISDIR(tree->entries[index].stamp.mode);
        if (depth <= match_depth)
            match_depth = cd_globs_judge(globs, path.data, path.length, is_directory) > 0
                              ? depth
                              : CD_NO_ENTRY;
        bool matched = match_depth != CD_NO_ENTRY;
        if ((matched ? add_record(tree, index, 'f', site, records) : cd_site_poll(site)) < 0)
            return -1;
        index = contents || !matched ? cd_tree_next(tree, index) : cd_tree_skip(tree, index);
    }
    return 0;
}

int cd_tree_matches(const cd_tree *tree, bool contents, const cd_site *site, cd_buffer *records) {
    cd_globs globs = cd_globs_new(tree->heap);
    int status = cd_globs_add_list(&globs, tree->include.data, tree->include.length, site->error);
    if (status == 0)
        status = list_matches(tree, &globs, contents, site, records);
    cd_globs_free(&globs);
    return status;
}
