/* A directory tree in memory: the C side of a manifest.
 *
 * Entry 0 is the root. A directory's children lie side by side after it, sorted by the bytes of
 * their names. An entry holds its name and not its path, so depth costs nothing. */

#ifndef CD_TREE_TREE_H
#define CD_TREE_TREE_H

#include "base/buffer.h"
#include "base/error.h"

#include <stdint.h>
#include <sys/stat.h>

enum {
    CD_TREE_DIGEST_BYTES = 32
};

#define CD_NO_ENTRY UINT32_MAX

/* What tells, without reading a file, that it is the same one and has not been touched. */
typedef struct cd_stamp {
    uint64_t device, inode;
    int64_t size, ctime_ns, mtime_ns;
    uint32_t mode;
} cd_stamp;

typedef struct cd_entry {
    cd_stamp stamp; /* the kind is in `stamp.mode` */
    uint32_t parent, depth;
    uint32_t first, count; /* a directory's children */
    uint32_t name, target; /* offsets in the tree's text; `target` is a link's */
    bool gone;             /* to be dropped by cd_tree_compact */
    uint8_t digest[CD_TREE_DIGEST_BYTES];
} cd_entry;

/* How a tree was scanned, so that it can be scanned again the same way. The values are stored. */
enum {
    CD_TREE_HASHED = 1 << 0,          /* entries have digests */
    CD_TREE_GITIGNORE = 1 << 1,       /* leave out .git and what git ignores */
    CD_TREE_SKIP_SPECIAL = 1 << 2,    /* leave out devices, FIFOs and sockets rather than refuse */
    CD_TREE_KEEP_SPECIAL = 1 << 3,    /* list them; never with CD_TREE_HASHED */
    CD_TREE_SKIP_UNREADABLE = 1 << 4, /* leave out what permissions keep from being read */
    CD_TREE_CONTAIN_LINKS = 1 << 5,   /* refuse a link that leads out of the tree */
    CD_TREE_LIVE = 1 << 6,            /* a change during the scan is no failure */
    CD_TREE_ALL_FLAGS = (1 << 7) - 1
};

typedef struct cd_tree {
    const cd_heap *heap;
    int references;
    unsigned flags;
    cd_entry *entries;
    uint32_t count, capacity;
    int64_t bytes;              /* in all its files */
    int64_t seen_ns;            /* the file systems' clock before anything was read */
    cd_buffer text;             /* names and link targets, each ending in NUL */
    cd_buffer exclude, include; /* globs, each ending in NUL */
} cd_tree;

cd_stamp cd_stamp_of(const struct stat *status);
bool cd_stamp_equal(const cd_stamp *left, const cd_stamp *right);
/* The time after which any change to the file is sure to give it another stamp. */
int64_t cd_stamp_settles(const cd_stamp *stamp);

/* A tree with only its root, or NULL. A count of references is for one thread at a time. */
cd_tree *cd_tree_new(const cd_heap *heap);
cd_tree *cd_tree_clone(const cd_tree *tree);
cd_tree *cd_tree_retain(cd_tree *tree);
void cd_tree_release(cd_tree *tree); /* null is fine */

/* Appends a child to `parent`, whose children must be added together and in order. Entries may
 * move. Returns NULL when memory runs out. */
cd_entry *cd_tree_add(cd_tree *tree, uint32_t parent, const char *name);
/* Adds a string to the tree's text, which may move. */
bool cd_tree_add_text(cd_tree *tree, const char *text, uint32_t *offset);
/* Drops the entries marked `gone` and all below them, and counts the bytes again. */
void cd_tree_compact(cd_tree *tree);

static inline const char *cd_tree_name(const cd_tree *tree, uint32_t index) {
    return tree->text.data + tree->entries[index].name;
}

static inline const char *cd_tree_target(const cd_tree *tree, uint32_t index) {
    return tree->text.data + tree->entries[index].target;
}

/* Whether the entry had changed so shortly before the scan that its stamp proves nothing. */
bool cd_tree_is_fresh(const cd_tree *tree, uint32_t index);

/* Each gives CD_NO_ENTRY when there is none. */
uint32_t cd_tree_child(const cd_tree *tree, uint32_t directory, const char *name, size_t length);
uint32_t cd_tree_find(const cd_tree *tree, const char *path);
/* The next entry, depth first; and the next that is not below `index`. */
uint32_t cd_tree_next(const cd_tree *tree, uint32_t index);
uint32_t cd_tree_skip(const cd_tree *tree, uint32_t index);

/* An entry's path from the root: its length, and its bytes written to `path` with no NUL. */
size_t cd_tree_path_length(const cd_tree *tree, uint32_t index);
void cd_tree_write_path(const cd_tree *tree, uint32_t index, char *path, size_t length);
/* Appends the path and a NUL. */
bool cd_tree_append_path(const cd_tree *tree, uint32_t index, cd_buffer *buffer);

/* A path for a message: `root`, then the entry's path, with the middle of a long one left out. */
typedef struct cd_label {
    char text[768];
} cd_label;
cd_label cd_tree_label(const cd_tree *tree, uint32_t index, const char *root);

#endif
