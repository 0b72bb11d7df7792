/* cordon.core.data: runs Lua that only computes a value, in a state of its own under a budget. */

#include "runtime/bind.h"

#include <lualib.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define EVALUATION "cordon.evaluation"

enum {
    MEMORY_LIMIT = 64 << 20,
    COPY_LIMIT = 64 << 20,
    COPY_COST = 64, /* charged for each value, beside its bytes */
    MOST_LEVELS = 16,
    HOOK_INTERVAL = 64,
};
static const double CPU_SECONDS = 0.5;

typedef struct guest {
    lua_State *state;
    const cd_heap *heap;
    size_t used;
    size_t copied;
    bool exhausted;
    double deadline;
} guest;

/* One refusal is final, or a script at the limit would cause a full collection at every step. */
static void *allocate(void *user, void *block, size_t old_size, size_t size) {
    guest *self = user;
    size_t before = block ? old_size : 0;
    if (size > before && (self->exhausted || size - before > MEMORY_LIMIT - self->used)) {
        self->exhausted = true;
        return NULL;
    }
    void *moved = NULL;
    if (size > 0)
        moved = cd_resize(self->heap, block, size);
    else
        cd_free(self->heap, block);
    if (moved || size == 0)
        self->used = self->used - before + size;
    return moved;
}

static double cpu_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void check_time(lua_State *G, lua_Debug *where) {
    (void)where;
    void *user;
    lua_getallocf(G, &user);
    guest *self = user;
    double now = cpu_time();
    if (self->deadline == 0)
        self->deadline = now + CPU_SECONDS;
    if (now > self->deadline)
        luaL_error(G, "it ran past its budget of %f s of CPU time", CPU_SECONDS);
}

static bool is_listed(const char *list, const char *name) {
    char word[32];
    int length = snprintf(word, sizeof word, " %s ", name);
    return length < (int)sizeof word && strstr(list, word);
}

/* A name that was never set is a slip, such as `default = deny`, and must not read as absent. */
static int read_unset(lua_State *G) {
    const char *name = luaL_checkstring(G, 2);
    if (is_listed(" io os require package debug load loadfile dofile print pcall xpcall coroutine "
                  "math utf8 setmetatable getmetatable rawget rawset collectgarbage cordon ",
                  name))
        return 0;
    return luaL_error(G, "'%s' is not defined; text needs quotes", name);
}

/* With a position, table.insert would count up to a length that a few entries can make huge. */
static int append(lua_State *G) {
    luaL_checktype(G, 1, LUA_TTABLE);
    luaL_argcheck(G, lua_gettop(G) == 2, 2, "only appending is available");
    lua_rawseti(G, 1, (lua_Integer)(lua_rawlen(G, 1) + 1));
    return 0;
}

/* Removes from the table on top of the stack all that the list does not name. */
static void keep_only(lua_State *G, const char *list) {
    for (lua_pushnil(G); lua_next(G, -2); lua_pop(G, 1)) {
        if (!is_listed(list, lua_tostring(G, -2))) {
            lua_pushvalue(G, -2);
            lua_pushnil(G);
            lua_rawset(G, -5);
        }
    }
}

/* Nothing here catches an error, sets a metatable, or works for longer than its input's size. */
static int open_library(lua_State *G) {
    luaopen_base(G);
    keep_only(G, " _G assert error ipairs next pairs select tonumber tostring type ");
    luaopen_string(G);
    keep_only(G, " format len lower sub upper ");
    lua_setglobal(G, "string");
    luaopen_table(G);
    keep_only(G, " concat unpack ");
    lua_pushcfunction(G, append);
    lua_setfield(G, -2, "insert");
    lua_setglobal(G, "table");
    lua_pushglobaltable(G);
    lua_createtable(G, 0, 1);
    lua_pushcfunction(G, read_unset);
    lua_setfield(G, -2, "__index");
    lua_setmetatable(G, -2);
    return 0;
}

/* Pushes on L a copy of the guest's value. It runs no code of the guest's. */
static bool copy(lua_State *L, guest *self, int index, int level) { // NOLINT(misc-no-recursion)
    lua_State *G = self->state;
    size_t length = 0;
    const char *text = lua_type(G, index) == LUA_TSTRING ? lua_tolstring(G, index, &length) : NULL;
    self->copied += COPY_COST + length;
    if (self->copied > COPY_LIMIT || level > MOST_LEVELS || !lua_checkstack(G, 2))
        return false;
    luaL_checkstack(L, 2, "not enough memory");
    if (text)
        lua_pushlstring(L, text, length);
    else if (lua_isinteger(G, index))
        lua_pushinteger(L, lua_tointeger(G, index));
    else if (lua_type(G, index) == LUA_TNUMBER)
        lua_pushnumber(L, lua_tonumber(G, index));
    else if (lua_isboolean(G, index))
        lua_pushboolean(L, lua_toboolean(G, index));
    else if (lua_isnil(G, index))
        lua_pushnil(L);
    else if (!lua_istable(G, index))
        lua_pushcfunction(L, append); /* stands for any function, for the caller to refuse */
    else {
        lua_newtable(L);
        for (lua_pushnil(G); lua_next(G, index); lua_pop(G, 1)) {
            int value = lua_gettop(G);
            if (!copy(L, self, value - 1, level + 1) || !copy(L, self, value, level + 1))
                return false;
            lua_rawset(L, -3);
        }
    }
    return true;
}

static int guest_close(lua_State *L) {
    guest *self = luaL_checkudata(L, 1, EVALUATION);
    if (self->state)
        lua_close(self->state);
    self->state = NULL;
    return 0;
}

static int refuse(lua_State *L, const char *message) {
    lua_pushnil(L);
    lua_pushstring(L, message);
    return 2;
}

/* evaluate(text, chunk name) gives what the text returns, or nil and a message. */
static int evaluate(lua_State *L) {
    static const luaL_Reg methods[] = {{"close", guest_close}, {NULL, NULL}};
    size_t length;
    const char *text = luaL_checklstring(L, 1, &length);
    const char *name = cd_check_text(L, 2);
    guest *self = cd_new_object(L, EVALUATION, sizeof *self, 0, methods);
    lua_toclose(L, -1);
    self->heap = &cd_host_of(L)->heap;
    lua_State *G = self->state = lua_newstate(allocate, self);
    if (!G)
        return refuse(L, "there is no memory to run it");
    lua_pushcfunction(G, open_library);
    lua_sethook(G, check_time, LUA_MASKCOUNT, HOOK_INTERVAL);
    if (lua_pcall(G, 0, 0, 0) || luaL_loadbufferx(G, text, length, name, "t") ||
        lua_pcall(G, 0, 1, 0)) {
        if (self->exhausted)
            return refuse(L, "it ran past its budget of 64 MiB of memory");
        return refuse(L, lua_type(G, -1) == LUA_TSTRING ? lua_tostring(G, -1) : "it failed");
    }
    if (!copy(L, self, lua_gettop(G), 0))
        return refuse(L, "what it returns is too large or too deep, or contains itself");
    return 1;
}

int cd_open_data(lua_State *L) {
    static const luaL_Reg functions[] = {{"evaluate", evaluate}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
