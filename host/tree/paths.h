/* Lists of paths drawn from trees. Each record is a tag byte, a path and a NUL, depth first. */

#ifndef CD_TREE_PATHS_H
#define CD_TREE_PATHS_H

#include "tree/scan.h"

/* Tags each difference 'a' (added), 'm' (modified) or 'd' (deleted). A directory that came or went
 * is listed only if it is empty. Files are compared by digest if both trees have them, and else by
 * stamp. Only the site's progress, path and error are used. */
int cd_tree_diff(const cd_tree *before, const cd_tree *after, const cd_site *site,
                 cd_buffer *records);

/* Lists the entries that match the tree's `include` globs: with `contents`, also all below them. */
int cd_tree_matches(const cd_tree *tree, bool contents, const cd_site *site, cd_buffer *records);

#endif
