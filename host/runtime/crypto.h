/* Gives bindings their host's crypto engine. */

#ifndef CD_RUNTIME_CRYPTO_H
#define CD_RUNTIME_CRYPTO_H

#include "crypto/engine.h"

#include <lua.h>

/* The engine lasts until the host's workers have stopped. The first call can raise a memory error.
 */
cd_crypto *cd_crypto_of(lua_State *L);

#endif
