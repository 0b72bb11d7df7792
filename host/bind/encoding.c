/* cordon.core.encoding: base64, hexadecimal, and conversions to UTF-8. */

#include "runtime/bind.h"
#include "text/radix.h"
#include "text/unicode.h"

#include <sodium.h>

static int base64(lua_State *L) {
    size_t length;
    const char *bytes = luaL_checklstring(L, 1, &length);
    luaL_Buffer out;
    cd_base64_encode(bytes, length, luaL_buffinitsize(L, &out, cd_base64_length(length)));
    luaL_pushresultsize(&out, cd_base64_length(length));
    return 1;
}

static int from_base64(lua_State *L) {
    size_t length, written;
    const char *text = luaL_checklstring(L, 1, &length);
    luaL_Buffer out;
    if (!cd_base64_decode(text, length, luaL_buffinitsize(L, &out, length), &written))
        return 0;
    luaL_pushresultsize(&out, written);
    return 1;
}

static int hex(lua_State *L) {
    size_t length;
    const unsigned char *bytes = (const unsigned char *)luaL_checklstring(L, 1, &length);
    luaL_Buffer out;
    sodium_bin2hex(luaL_buffinitsize(L, &out, 2 * length + 1), 2 * length + 1, bytes, length);
    luaL_pushresultsize(&out, 2 * length);
    return 1;
}

static int from_hex(lua_State *L) {
    size_t length, written;
    const char *text = luaL_checklstring(L, 1, &length);
    luaL_Buffer out;
    unsigned char *bytes = (unsigned char *)luaL_buffinitsize(L, &out, length / 2);
    if (sodium_hex2bin(bytes, length / 2, text, length, NULL, &written, NULL) != 0)
        return 0;
    luaL_pushresultsize(&out, written);
    return 1;
}

static int scrub(lua_State *L) {
    size_t length;
    const char *at = luaL_checklstring(L, 1, &length), *end = at + length;
    size_t valid = cd_utf8_valid_length(at, length);
    if (valid == length) {
        lua_settop(L, 1);
        lua_pushboolean(L, false);
        return 2;
    }
    luaL_Buffer out;
    luaL_buffinit(L, &out);
    for (;; valid = cd_utf8_valid_length(at, (size_t)(end - at))) {
        luaL_addlstring(&out, at, valid);
        at += valid;
        if (at == end)
            break;
        luaL_addlstring(&out, "\xEF\xBF\xBD", 3);
        at -= cd_utf8_measure(at, end);
    }
    luaL_pushresult(&out);
    lua_pushboolean(L, true);
    return 2;
}

static int from_wide(lua_State *L) {
    size_t length, written;
    const char *wide = luaL_checklstring(L, 1, &length);
    size_t width = luaL_checkinteger(L, 2) == 4 ? 4 : 2;
    bool big_endian = lua_toboolean(L, 3);
    luaL_Buffer out;
    char *room = luaL_buffinitsize(L, &out, length / 2 * 3);
    size_t converted = cd_utf8_from_wide(wide, length, width, big_endian, room, &written);
    luaL_pushresultsize(&out, written);
    lua_pushinteger(L, (lua_Integer)converted);
    return 2;
}

int cd_open_encoding(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"base64", base64}, {"from_base64", from_base64}, {"hex", hex}, {"from_hex", from_hex},
        {"scrub", scrub},   {"from_wide", from_wide},     {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
