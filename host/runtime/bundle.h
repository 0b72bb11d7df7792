/* The Lua files compiled into the library, sorted by their path in the source tree. */

#ifndef CD_RUNTIME_BUNDLE_H
#define CD_RUNTIME_BUNDLE_H

#include <stddef.h>
#include <stdint.h>

typedef struct cd_bundled {
    char path[72];
    uint32_t offset; /* into cd_bundle_bytes */
    uint32_t length;
} cd_bundled;

extern const cd_bundled cd_bundle[];
extern const size_t cd_bundle_count;
extern const char cd_bundle_bytes[];

#endif
