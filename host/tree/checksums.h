/* Lines in the format of sha256sum and b2sum. */

#ifndef CD_TREE_CHECKSUMS_H
#define CD_TREE_CHECKSUMS_H

#include "crypto/digest.h"
#include "tree/scan.h"

/* Appends a line for each file of a hashed tree, with `prefix` before its path. */
int cd_tree_checksums(const cd_tree *tree, const char *prefix, const cd_site *site,
                      cd_buffer *lines);

/* Hashes named files on every core, and appends a line for each. Each path ends in NUL. */
int cd_file_checksums(cd_bytes paths, cd_digest_kind kind, cd_crypto *crypto, const cd_site *site,
                      cd_buffer *lines);

#endif
