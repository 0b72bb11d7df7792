/* Checks that a directory still holds what a tree describes. */

#ifndef CD_TREE_VERIFY_H
#define CD_TREE_VERIFY_H

#include "crypto/engine.h"
#include "tree/scan.h"

typedef struct cd_verification {
    cd_crypto *crypto;
    bool strict; /* any other stamp fails with "changed" */
    bool rehash; /* trust no stamp */
    bool settle; /* as for a scan */
    bool quick;  /* look at stamps alone, and leave it undecided if they do not settle it */

    /* Results. With neither of the last two, the tree is right as it is. */
    bool undecided;
    cd_tree *current;  /* the directory as scanned again, if it is the same; the caller's */
    cd_buffer changes; /* as from cd_tree_diff; the caller starts and frees it */
} cd_verification;

int cd_tree_verify(const cd_tree *tree, const cd_site *site, cd_verification *check);

#endif
