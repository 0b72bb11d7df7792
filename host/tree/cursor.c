/* Keeps the deepest few directories open. One above them is opened again through "..", and must
 * then be the one that was closed. */

#include "tree/cursor.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>

enum {
    OPEN_LEVELS = 4
};

typedef struct level {
    uint32_t index;
    int fd;
    dev_t device; /* these two are set when `fd` is closed */
    ino_t inode;
} level;

static level *level_at(const cd_cursor *cursor, uint32_t depth) {
    return (level *)cursor->levels.data + depth - 1;
}

static int current(const cd_cursor *cursor) {
    return cursor->depth == 0 ? cursor->root : level_at(cursor, cursor->depth)->fd;
}

static int open_directory(int parent, const char *name) {
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void rewind_to_root(cd_cursor *cursor) {
    for (; cursor->depth > 0; cursor->depth--)
        cd_close(&level_at(cursor, cursor->depth)->fd);
}

static int reopen(level *parent, int child) {
    struct stat status;
    parent->fd = open_directory(child, "..");
    if (parent->fd < 0 || fstat(parent->fd, &status) < 0)
        return -1;
    errno = ESTALE;
    return status.st_dev == parent->device && status.st_ino == parent->inode ? 0 : -1;
}

static int ascend(cd_cursor *cursor) {
    level *child = level_at(cursor, cursor->depth);
    if (cursor->depth > 1 && child[-1].fd < 0 && reopen(child - 1, child->fd) < 0) {
        rewind_to_root(cursor);
        return -1;
    }
    cd_close(&child->fd);
    cursor->depth--;
    return 0;
}

static int descend(cd_cursor *cursor) {
    level *child = level_at(cursor, cursor->depth + 1);
    child->fd = open_directory(current(cursor), cd_tree_name(cursor->tree, child->index));
    if (child->fd < 0)
        return -1;
    if (++cursor->depth <= OPEN_LEVELS || child[-OPEN_LEVELS].fd < 0)
        return 0;
    level *far = child - OPEN_LEVELS;
    struct stat status;
    if (fstat(far->fd, &status) < 0)
        return -1;
    far->device = status.st_dev;
    far->inode = status.st_ino;
    cd_close(&far->fd);
    return 0;
}

cd_cursor cd_cursor_at(const cd_tree *tree, int root) {
    return (cd_cursor){.tree = tree, .root = root, .levels.heap = tree->heap};
}

int cd_cursor_seek(cd_cursor *cursor, uint32_t directory) {
    const cd_entry *entries = cursor->tree->entries;
    uint32_t depth = entries[directory].depth;
    if (depth > cursor->depth) {
        cursor->levels.length = cursor->depth * sizeof(level);
        if (!cd_buffer_reserve(&cursor->levels, (depth - cursor->depth) * sizeof(level))) {
            errno = ENOMEM;
            return -1;
        }
    }

    /* Write the way down over the old one, as far back as the two differ. */
    uint32_t shared = depth;
    for (; shared > 0; shared--, directory = entries[directory].parent) {
        if (shared <= cursor->depth && level_at(cursor, shared)->index == directory)
            break;
        level_at(cursor, shared)->index = directory;
    }
    if (shared == 0)
        rewind_to_root(cursor);
    while (cursor->depth > shared)
        if (ascend(cursor) < 0)
            return -1;
    while (cursor->depth < depth)
        if (descend(cursor) < 0)
            return -1;
    return current(cursor);
}

void cd_cursor_close(cd_cursor *cursor) {
    rewind_to_root(cursor);
    cd_buffer_free(&cursor->levels);
}
