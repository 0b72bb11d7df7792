/* cordon.core.glob: lists of path patterns, and patterns for plain text. */

#include "tree/glob.h"
#include "runtime/bind.h"

#define GLOBS "cordon.globs"

static int globs_match(lua_State *L) {
    cd_globs *globs = luaL_checkudata(L, 1, GLOBS);
    size_t length;
    const char *path = luaL_checklstring(L, 2, &length);
    /* Closed, it would match nothing, and a caller might take that for leave. */
    luaL_argcheck(L, globs->text.heap, 1, "the globs are closed");
    lua_pushinteger(L, cd_globs_match(globs, path, length, lua_toboolean(L, 3)));
    return 1;
}

static int globs_close(lua_State *L) {
    cd_globs *globs = luaL_checkudata(L, 1, GLOBS);
    cd_globs_free(globs);
    *globs = cd_globs_new(NULL);
    return 0;
}

static int compile(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"match", globs_match},
        {"close", globs_close},
        {NULL, NULL},
    };
    size_t length;
    const char *list = luaL_checklstring(L, 1, &length);
    cd_globs *globs = cd_new_object(L, GLOBS, sizeof *globs, 0, methods);
    *globs = cd_globs_new(&cd_host_of(L)->heap);
    cd_error error;
    return cd_globs_add_list(globs, list, length, &error) < 0 ? cd_push_failure(L, &error) : 1;
}

static int match_text(lua_State *L) {
    size_t pattern_length;
    size_t length;
    const char *pattern = luaL_checklstring(L, 1, &pattern_length);
    const char *text = luaL_checklstring(L, 2, &length);
    cd_error error;
    if (cd_glob_check(pattern, pattern_length, &error) < 0)
        return cd_push_failure(L, &error);
    lua_pushboolean(L, cd_glob_match_text(pattern, pattern_length, text, length));
    return 1;
}

int cd_open_glob(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"compile", compile},
        {"match_text", match_text},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
