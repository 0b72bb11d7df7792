/* Loads native plugins, from any thread. The caller keeps the result, so the loader has no state.
 */

#ifndef CD_PLUGIN_LOADER_H
#define CD_PLUGIN_LOADER_H

#include "base/error.h"
#include "plugin/abi.h"

/* Returns the table of PRIVATE_DIR/plugins/NAME.so if its header equals `wanted`, or NULL with the
 * code "plugin_unavailable". The table lasts as long as the process. The first call for a plugin
 * takes milliseconds, so it belongs on a worker; later ones take microseconds. */
const void *cd_plugin_load(const char *private_dir, const char *name, const cd_plugin *wanted,
                           cd_error *error);

#endif
