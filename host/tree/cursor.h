/* Moves among the directories of a tree on disk: by descriptor, never through a link, to any depth,
 * with a few descriptors. Start one with cd_cursor_at. */

#ifndef CD_TREE_CURSOR_H
#define CD_TREE_CURSOR_H

#include "tree/tree.h"

typedef struct cd_cursor {
    const cd_tree *tree;
    int root; /* borrowed */
    uint32_t depth;
    cd_buffer levels; /* the directories from below the root to the current one */
} cd_cursor;

cd_cursor cd_cursor_at(const cd_tree *tree, int root);
/* Returns a descriptor of the directory entry, the cursor's until it moves again, or -1 with errno
 * set. ESTALE means that a directory on the way was moved. */
int cd_cursor_seek(cd_cursor *cursor, uint32_t directory);
void cd_cursor_close(cd_cursor *cursor);

#endif
