/* The native extension point "crypto": what libsodium lacks or does slowly. */

#ifndef CD_CRYPTO_PLUGIN_H
#define CD_CRYPTO_PLUGIN_H

#include "plugin/abi.h"

#include <stddef.h>

#define CD_CRYPTO_HEADER                                                                           \
    { "crypto", 1 }

typedef struct cd_crypto_plugin {
    cd_plugin header;
    /* Runs SHA-256's compression function over `count` blocks of 64 bytes. */
    void (*sha256_blocks)(uint32_t state[8], const void *blocks, size_t count);
} cd_crypto_plugin;

#endif
