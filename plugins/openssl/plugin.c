/* The table of the OpenSSL plugin, and its SHA-256. */

#include "es256.h"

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
    .generate = cd_es256_generate,
    .decode_public = cd_es256_decode_public,
    .decode_secret = cd_es256_decode_secret,
    .encode_secret = cd_es256_encode_secret,
    .sign = cd_es256_sign,
    .verify = cd_es256_verify,
};
