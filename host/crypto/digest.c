/* Dispatches to SHA-256 or BLAKE2b, and feeds either from a large string or a file. */

#include "crypto/digest.h"

#include "base/io.h"
#include "files/open.h"

#include <string.h>

int cd_digest_init(cd_digest *digest, cd_digest_kind kind, cd_crypto *crypto, cd_error *error) {
    digest->kind = kind;
    if (kind == CD_DIGEST_SHA256) {
        cd_sha256_init(&digest->sha256, crypto);
        return 0;
    }
    if (cd_sodium_start(error) < 0)
        return -1;
    crypto_generichash_blake2b_state state;
    crypto_generichash_blake2b_init(&state, NULL, 0, CD_DIGEST_MAX);
    memcpy(digest->blake2b, &state, sizeof state);
    return 0;
}

void cd_digest_update(cd_digest *digest, const void *bytes, size_t length) {
    if (digest->kind == CD_DIGEST_SHA256) {
        cd_sha256_update(&digest->sha256, bytes, length);
        return;
    }
    crypto_generichash_blake2b_state state;
    memcpy(&state, digest->blake2b, sizeof state);
    crypto_generichash_blake2b_update(&state, bytes, length);
    memcpy(digest->blake2b, &state, sizeof state);
}

size_t cd_digest_peek(const cd_digest *digest, uint8_t result[CD_DIGEST_MAX]) {
    if (digest->kind == CD_DIGEST_SHA256) {
        cd_sha256 copy = digest->sha256;
        cd_sha256_final(&copy, result);
        return CD_SHA256_BYTES;
    }
    crypto_generichash_blake2b_state state;
    memcpy(&state, digest->blake2b, sizeof state);
    crypto_generichash_blake2b_final(&state, result, CD_DIGEST_MAX);
    return CD_DIGEST_MAX;
}

static void expect(const cd_digest *digest, uint64_t bytes) {
    if (digest->kind == CD_DIGEST_SHA256)
        cd_crypto_expect(digest->sha256.crypto, bytes);
}

int cd_digest_add_bulk(cd_digest *digest, cd_bytes bytes, cd_progress *progress, cd_error *error) {
    const size_t piece = (size_t)1 << 20;
    expect(digest, bytes.length);
    for (size_t done = 0; done < bytes.length; done += piece) {
        if (*progress->cancelled)
            return cd_fail_cancelled(error);
        size_t left = bytes.length - done;
        cd_digest_update(digest, (const char *)bytes.data + done, left < piece ? left : piece);
    }
    return 0;
}

static void consume(void *digest, const void *bytes, size_t length) {
    cd_digest_update(digest, bytes, length);
}

int cd_digest_add_file(cd_digest *digest, const char *path, cd_progress *progress,
                       cd_error *error) {
    struct stat status;
    CD_AUTO_CLOSE int fd = cd_file_open_regular(-1, path, &status, error);
    if (fd < 0)
        return -1;
    progress->total = status.st_size;
    expect(digest, (uint64_t)status.st_size);
    cd_source source = {.fd = fd, .name = path, .progress = progress};
    return cd_source_drain(&source, consume, digest, error) < 0 ? -1 : 0;
}
