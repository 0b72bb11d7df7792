/* Either hash function behind one interface. */

#ifndef CD_CRYPTO_DIGEST_H
#define CD_CRYPTO_DIGEST_H

#include "crypto/sha256.h"

#include <sodium/crypto_generichash_blake2b.h>

typedef enum cd_digest_kind {
    CD_DIGEST_SHA256,
    CD_DIGEST_BLAKE2B /* of 512 bits */
} cd_digest_kind;

enum {
    CD_DIGEST_MAX = 64
};

/* Plain data that may lie anywhere. libsodium's BLAKE2b state needs an alignment that neither Lua
 * nor an embedder's allocator gives, so it is kept as bytes and copied for each use. */
typedef struct cd_digest {
    cd_digest_kind kind;
    union {
        cd_sha256 sha256;
        uint8_t blake2b[sizeof(crypto_generichash_blake2b_state)];
    };
} cd_digest;

int cd_digest_init(cd_digest *digest, cd_digest_kind kind, cd_crypto *crypto, cd_error *error);
void cd_digest_update(cd_digest *digest, const void *bytes, size_t length);
/* Gives the digest of what has come so far, and returns its length. More may follow. */
size_t cd_digest_peek(const cd_digest *digest, uint8_t result[CD_DIGEST_MAX]);

/* For workers: these load the plugin when that pays, and stop when cancelled. */
int cd_digest_add_bulk(cd_digest *digest, cd_bytes bytes, cd_progress *progress, cd_error *error);
int cd_digest_add_file(cd_digest *digest, const char *path, cd_progress *progress, cd_error *error);

#endif
