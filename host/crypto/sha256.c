/* Keeps a digest in libsodium's state, and hands runs of whole blocks to the plugin. */

#include "crypto/sha256.h"

enum {
    BLOCK = 64
};

void cd_sha256_init(cd_sha256 *hash, cd_crypto *crypto) {
    hash->crypto = crypto;
    crypto_hash_sha256_init(&hash->state);
}

void cd_sha256_update(cd_sha256 *hash, const void *bytes, size_t length) {
    const uint8_t *next = bytes;
    const cd_crypto_plugin *plugin = hash->crypto->plugin;
    /* `count` is in bits. */
    size_t to_boundary = (BLOCK - hash->state.count / 8 % BLOCK) % BLOCK;
    if (plugin && length >= to_boundary + BLOCK) {
        size_t blocks = (length - to_boundary) / BLOCK;
        crypto_hash_sha256_update(&hash->state, next, to_boundary);
        plugin->sha256_blocks(hash->state.state, next + to_boundary, blocks);
        hash->state.count += (uint64_t)blocks * BLOCK * 8;
        next += to_boundary + blocks * BLOCK;
        length -= to_boundary + blocks * BLOCK;
    }
    crypto_hash_sha256_update(&hash->state, next, length);
}

void cd_sha256_final(cd_sha256 *hash, uint8_t digest[CD_SHA256_BYTES]) {
    crypto_hash_sha256_final(&hash->state, digest);
}

void cd_sha256_bytes(cd_crypto *crypto, const void *bytes, size_t length,
                     uint8_t digest[CD_SHA256_BYTES]) {
    cd_sha256 hash;
    cd_sha256_init(&hash, crypto);
    cd_sha256_update(&hash, bytes, length);
    cd_sha256_final(&hash, digest);
}

static void consume(void *user, const void *bytes, size_t length) {
    cd_sha256 *hash = user;
    cd_crypto_expect(hash->crypto, length);
    cd_sha256_update(hash, bytes, length);
}

int64_t cd_sha256_file(cd_crypto *crypto, const cd_source *source, uint8_t digest[CD_SHA256_BYTES],
                       cd_error *error) {
    cd_sha256 hash;
    cd_sha256_init(&hash, crypto);
    int64_t length = cd_source_drain(source, consume, &hash, error);
    cd_sha256_final(&hash, digest);
    return length;
}
