/* cordon.core.audit: the fixed texts of the audit log, and its appender. */

#include "audit/appender.h"
#include "audit/render.h"
#include "runtime/bind.h"
#include "runtime/crypto.h"

#include <string.h>

#define APPENDER "cordon.appender"

static int64_t check_count(lua_State *L, int index) {
    lua_Integer count = luaL_checkinteger(L, index);
    luaL_argcheck(L, count >= 0, index, "must not be negative");
    return count;
}

static const char *check_hash(lua_State *L, int index) {
    size_t length;
    const char *hash = luaL_checklstring(L, index, &length);
    luaL_argcheck(L, length == CD_AUDIT_HASH, index, "is not a SHA-256");
    return hash;
}

/* opening(seq, previous) */
static int render_opening(lua_State *L) {
    char text[CD_AUDIT_OPENING_MAX];
    lua_pushlstring(L, text, cd_audit_render_opening(text, check_count(L, 1), check_hash(L, 2)));
    return 1;
}

/* head(seq, hash, size) */
static int render_head(lua_State *L) {
    cd_audit_head head = {.seq = check_count(L, 1), .size = check_count(L, 3)};
    memcpy(head.hash, check_hash(L, 2), sizeof head.hash);
    char text[CD_AUDIT_HEAD_SIZE];
    cd_audit_render_head(text, &head);
    lua_pushlstring(L, text, sizeof text);
    return 1;
}

static int appender_append(lua_State *L) {
    cd_appender *self = luaL_checkudata(L, 1, APPENDER);
    size_t length;
    const char *members = luaL_checklstring(L, 2, &length);
    lua_pushboolean(L, cd_appender_append(self, members, length));
    return 1;
}

static int appender_close(lua_State *L) {
    cd_appender_close(luaL_checkudata(L, 1, APPENDER));
    return 0;
}

/* appender(state, directory, head, log) gives nothing if they cannot be opened. */
static int new_appender(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"append", appender_append},
        {"close", appender_close},
        {NULL, NULL},
    };
    cd_appender *self = cd_new_object(L, APPENDER, sizeof *self, CD_AUDIT_PLACES, methods);
    self->head = self->log = -1;
    self->crypto = cd_crypto_of(L);
    for (int place = 0; place < CD_AUDIT_PLACES; place++) {
        self->paths[place] = cd_check_text(L, place + 1);
        lua_pushvalue(L, place + 1);
        lua_setiuservalue(L, -2, place + 1);
    }
    if (cd_appender_open(self))
        return 1;
    cd_appender_close(self);
    return 0;
}

int cd_open_audit(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"opening", render_opening},
        {"head", render_head},
        {"appender", new_appender},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    cd_set_integer(L, "VERSION", CD_AUDIT_VERSION);
    return 1;
}
