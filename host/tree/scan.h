/* Reads a directory into a tree, and checks a tree against a directory. These block: run them on a
 * worker. They use every core for a large tree and start no thread for a small one. */

#ifndef CD_TREE_SCAN_H
#define CD_TREE_SCAN_H

#include "base/progress.h"
#include "tree/tree.h"

/* An open directory, and what long work in it needs. */
typedef struct cd_site {
    int fd;                /* opened for reading; borrowed */
    const char *path;      /* for messages, and to find the git repository around it */
    cd_progress *progress; /* counts bytes; may be null */
    cd_error *error;
} cd_site;

/* All zero takes stamps only, with no limit, and refuses special files. */
typedef struct cd_scan_options {
    unsigned flags;                 /* CD_TREE_*, but not CD_TREE_HASHED: see tree/digest.h */
    int64_t max_entries, max_bytes; /* 0 for no limit */
    const char *exclude, *include;  /* globs, each ending in NUL */
    size_t exclude_length, include_length;
    const cd_stamp *omit; /* a directory to leave out, by device and inode */
    bool settle;          /* wait, two seconds at most, until no stamp is too fresh to trust */
} cd_scan_options;

/* Lists the directory with every entry's stamp and every link's target. NULL is failure. */
cd_tree *cd_tree_scan(const cd_heap *heap, const cd_site *site, const cd_scan_options *options);

/* Fails with "changed" unless every entry still has its stamp. After a scan, and after any reading
 * of the files, this shows that the tree describes the directory as it was at one moment. */
int cd_tree_check_stamps(const cd_tree *tree, const cd_site *site);

/* Fails with "unsafe_link" if a link is absolute or could lead above the root. */
int cd_tree_check_links(const cd_tree *tree, const cd_site *site);

#endif
