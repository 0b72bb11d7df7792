/* cordon.core.net: name lookups. */

#include "net/lookup.h"
#include "runtime/bind.h"
#include "runtime/descriptor.h"

static int net_lookup(lua_State *L) {
    const char *name = cd_check_text(L, 1);
    cd_descriptor *answer = cd_descriptor_new(L);
    answer->fd = cd_lookup_start(name);
    return answer->fd < 0 ? cd_push_errno(L, "look up", name) : 1;
}

int cd_open_net(lua_State *L) {
    static const luaL_Reg functions[] = {{"lookup", net_lookup}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
