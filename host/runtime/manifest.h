/* A tree as a Lua object. */

#ifndef CD_RUNTIME_MANIFEST_H
#define CD_RUNTIME_MANIFEST_H

#include "tree/tree.h"

#include <lua.h>

/* The object takes a reference of its own. */
void cd_push_tree(lua_State *L, cd_tree *tree);
/* Raises if it is closed. Retain the result before anything that can run Lua. */
cd_tree *cd_check_tree(lua_State *L, int index);

#endif
