/* What a native plugin exports: one constant table of functions, which starts with this header.
 *
 * A plugin sees neither Lua nor the host's functions, and keeps no state outside the objects that
 * its functions return, so one copy serves every host and thread in the process. */

#ifndef CD_PLUGIN_ABI_H
#define CD_PLUGIN_ABI_H

#include <stdint.h>

typedef struct cd_plugin {
    char point[28];   /* the extension point, which says what follows this header */
    uint32_t version; /* of that point's table; any change to the table raises it */
} cd_plugin;

/* Defines the table: `CD_PLUGIN(cd_crypto_plugin) = {{CD_CRYPTO_POINT, CD_CRYPTO_VERSION}, ...};`
 */
#define CD_PLUGIN(type) __attribute__((visibility("default"))) const type cordon_plugin
#define CD_PLUGIN_SYMBOL "cordon_plugin"

#endif
