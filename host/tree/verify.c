/* Stamps decide where they can. A directory's stamp vouches for its list of names, so a tree whose
 * stamps all hold is neither listed nor read. */

#include "tree/verify.h"

#include "tree/digest.h"
#include "tree/paths.h"

#include <errno.h>
#include <string.h>

/* More added entries than this are reported without being listed. */
enum {
    MAX_ADDED = 1000000
};

static bool stamps_suffice(const cd_tree *tree, const cd_verification *check) {
    /* No stamp watches ignore rules outside the tree, what was unreadable, or a directory that held
     * nothing to include. */
    if (check->rehash || (tree->flags & (CD_TREE_GITIGNORE | CD_TREE_SKIP_UNREADABLE)) ||
        tree->include.length > 0)
        return false;
    for (uint32_t index = 0; index < tree->count; index++)
        if (cd_tree_is_fresh(tree, index))
            return false;
    return true;
}

/* What the first scan would have refused is a difference now, so this one lists it. */
static cd_tree *scan_again(const cd_tree *tree, const cd_site *site, bool settle) {
    unsigned special = tree->flags & CD_TREE_SKIP_SPECIAL ? 0 : CD_TREE_KEEP_SPECIAL;
    cd_scan_options options = {
        .flags = (tree->flags | special) & ~(unsigned)CD_TREE_CONTAIN_LINKS,
        .max_entries = (int64_t)tree->count + MAX_ADDED,
        .exclude = tree->exclude.data,
        .exclude_length = tree->exclude.length,
        .include = tree->include.data,
        .include_length = tree->include.length,
        .settle = settle,
    };
    cd_tree *current = cd_tree_scan(tree->heap, site, &options);
    if (!current && strcmp(site->error->code, "too_large") == 0 && site->error->number != EFBIG)
        cd_fail(site->error, "changed", "%s has gained over a million entries", site->path);
    return current;
}

static int compare(const cd_tree *tree, cd_tree *current, const cd_site *site,
                   cd_verification *check) {
    cd_hashing hashing = {check->crypto, tree, !check->rehash, true};
    if ((tree->flags & CD_TREE_HASHED) && cd_tree_hash(current, site, &hashing) < 0)
        return -1;
    if (cd_tree_diff(tree, current, site, &check->changes) < 0)
        return -1;
    /* Last, so that it covers the time that the rest took. */
    return check->strict && check->changes.length == 0 ? cd_tree_check_stamps(tree, site) : 0;
}

int cd_tree_verify(const cd_tree *tree, const cd_site *site, cd_verification *check) {
    if (stamps_suffice(tree, check)) {
        if (cd_tree_check_stamps(tree, site) == 0)
            return 0;
        if (check->strict || strcmp(site->error->code, "changed") != 0)
            return -1;
    }
    check->undecided = check->quick;
    if (check->undecided)
        return 0;
    cd_tree *current = scan_again(tree, site, check->settle);
    int status = current ? compare(tree, current, site, check) : -1;
    if (status == 0 && check->changes.length == 0) {
        current->flags = tree->flags;
        check->current = current;
    } else {
        cd_tree_release(current);
    }
    return status;
}
