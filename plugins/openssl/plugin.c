/* The table of the OpenSSL plugin, and its SHA-256. */

#define OPENSSL_API_COMPAT 10101

#include "crypto/plugin.h"

#include <openssl/sha.h>
#include <string.h>

/* The low-level call reaches the same assembly as EVP does, without reading OpenSSL's
 * configuration, starting a provider, allocating or locking. */
static void sha256_blocks(uint32_t state[8], const void *blocks, size_t count) {
    SHA256_CTX context;
    SHA256_Init(&context);
    memcpy(context.h, state, sizeof context.h);
    SHA256_Update(&context, blocks, count * SHA256_CBLOCK);
    memcpy(state, context.h, sizeof context.h);
}

CD_PLUGIN(cd_crypto_plugin) = {
    .header = CD_CRYPTO_HEADER,
    .sha256_blocks = sha256_blocks,
};
