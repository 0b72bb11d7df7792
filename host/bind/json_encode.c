/* cordon.core.json_encode: writes Lua values as JSON text. It runs no metamethod. */

#include "runtime/bind.h"
#include "json/reader.h"
#include "json/writer.h"

#include <math.h>
#include <string.h>

#define ARRAY lua_upvalueindex(1)
#define OBJECT lua_upvalueindex(2)
#define ORDERED_PAIRS lua_upvalueindex(3)
#define SPARE lua_upvalueindex(4) /* the buffers of the last call; nil while they are in use */

/* Whatever was decoded can be written again inside an envelope. This also bounds the recursion. */
#define MAX_DEPTH (2 * CD_JSON_MAX_DEPTH)
/* An object's first members are held on the Lua stack while they are sorted, the rest in a table.
 */
#define ON_STACK 32
#define SPARE_BYTES 65536

/* The way from the root to the value being written. */
typedef struct step {
    const struct step *parent;
    const void *table;
    const char *key; /* null in an array */
    size_t length;   /* of the key, or the index */
} step;

typedef struct encoder {
    cd_buffer out, keys;
    const cd_json_form *form;
    bool sorted; /* even an object that has an order */
    int indent, depth;
} encoder;

static bool write_value(lua_State *L, encoder *state, int index, const step *path);

/* Leaves the problem's name and its path, last step first, on top of the stack. */
static bool fail(lua_State *L, const step *path, const char *problem) {
    lua_pushstring(L, problem);
    lua_newtable(L);
    for (lua_Integer count = 1; path; path = path->parent) {
        if (path->key)
            lua_pushlstring(L, path->key, path->length);
        else
            lua_pushinteger(L, (lua_Integer)path->length);
        lua_rawseti(L, -2, count++);
    }
    return false;
}

static void break_line(encoder *state) {
    size_t length = 1 + (size_t)state->indent * (size_t)state->depth;
    char *room = cd_buffer_reserve(&state->out, length);
    if (!room)
        return;
    memset(room, ' ', length);
    room[0] = '\n';
    state->out.length += length;
}

static void begin_member(encoder *state, bool first) {
    if (!first)
        cd_json_write(&state->out, ",", 1);
    if (state->indent)
        break_line(state);
}

static void close_bracket(encoder *state, const char *bracket, size_t count) {
    state->depth--;
    if (state->indent && count > 0)
        break_line(state);
    cd_json_write(&state->out, bracket, 1);
}

static size_t count_members(lua_State *L, int table) {
    size_t count = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
        count++;
    return count;
}

// NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it.
static bool write_array(lua_State *L, encoder *state, int table, step *path) {
    size_t count = count_members(L, table);
    int item = lua_gettop(L) + 1;
    cd_json_write(&state->out, "[", 1);
    for (path->length = 1; path->length <= count; path->length++) {
        if (lua_rawgeti(L, table, (lua_Integer)path->length) == LUA_TNIL)
            return fail(L, path->parent, "shape");
        begin_member(state, path->length == 1);
        if (!write_value(L, state, item, path))
            return false;
        lua_settop(L, item - 1);
    }
    close_bracket(state, "]", count);
    return true;
}

/* The members of one object. Holding each key keeps its text alive whatever a finalizer does. */
typedef struct members {
    int overflow; /* the stack slot of the table that holds those past ON_STACK */
    size_t count;
} members;

/* Takes the key and the value on top of the stack. */
static bool hold_member(lua_State *L, encoder *state, members *held) {
    if (lua_type(L, -2) != LUA_TSTRING)
        return false;
    cd_json_key key = {.tag = held->count++};
    key.text = lua_tolstring(L, -2, &key.length);
    cd_json_write(&state->keys, (const char *)&key, sizeof key);
    if (key.tag < ON_STACK)
        return true;
    if (key.tag == ON_STACK) {
        lua_newtable(L);
        lua_replace(L, held->overflow);
    }
    lua_Integer at = 2 * (lua_Integer)(key.tag - ON_STACK);
    lua_rawseti(L, held->overflow, at + 1);
    lua_rawseti(L, held->overflow, at + 2);
    return true;
}

/* Holds every member whose key is not in the set at `skipped`, which is 0 for none. */
static bool hold_members(lua_State *L, encoder *state, int table, int skipped, members *held) {
    for (lua_pushnil(L); lua_next(L, table);) {
        bool skip = false;
        if (skipped) {
            lua_pushvalue(L, -2);
            skip = lua_rawget(L, skipped) != LUA_TNIL;
            lua_pop(L, skip ? 2 : 1);
        }
        if (skip)
            continue;
        if (!hold_member(L, state, held))
            return false;
        if (held->count <= ON_STACK)
            lua_pushvalue(L, -2);
        else
            lua_rawgeti(L, held->overflow, 2 * (lua_Integer)(held->count - ON_STACK));
    }
    return true;
}

/* Holds the members that `order` lists, then the others. Gives the number of the former. */
static bool hold_in_order(lua_State *L, encoder *state, int table, int order, members *held,
                          size_t *listed) {
    for (lua_Integer i = 1; lua_rawgeti(L, order, i) != LUA_TNIL; i++) {
        lua_pushvalue(L, -1);
        if (lua_rawget(L, table) == LUA_TNIL)
            lua_pop(L, 2);
        else if (!hold_member(L, state, held))
            return false;
    }
    lua_pop(L, 1);
    *listed = held->count;
    if (count_members(L, table) == held->count)
        return true;
    lua_newtable(L);
    for (lua_Integer i = 1; lua_rawgeti(L, order, i) != LUA_TNIL; i++) {
        lua_pushboolean(L, true);
        lua_rawset(L, -3);
    }
    lua_pop(L, 1);
    lua_replace(L, order);
    return hold_members(L, state, table, order, held);
}

static bool write_key(lua_State *L, encoder *state, const step *path) {
    const char *dropped = state->form->dropped_key;
    if (dropped && strlen(dropped) == path->length && strcmp(dropped, path->key) == 0)
        return fail(L, path, "lossy_key");
    if (!cd_json_write_string(&state->out, state->form, path->key, path->length))
        return fail(L, path, "bytes");
    cd_json_write(&state->out, ":", 1);
    if (state->indent)
        cd_json_write(&state->out, " ", 1);
    return true;
}

static bool write_object(lua_State *L, encoder *state, int table, int order, step *path) {
    size_t first = state->keys.length / sizeof(cd_json_key), listed = 0;
    lua_pushnil(L);
    members held = {.overflow = lua_gettop(L)};
    if (order ? !hold_in_order(L, state, table, order, &held, &listed)
              : !hold_members(L, state, table, 0, &held))
        return fail(L, path->parent, "shape");
    if (state->keys.failed)
        return fail(L, NULL, "memory");
    if (held.count > listed)
        cd_json_sort(state->form, (cd_json_key *)state->keys.data + first + listed,
                     held.count - listed);
    int top = lua_gettop(L);
    cd_json_write(&state->out, "{", 1);
    for (size_t i = 0; i < held.count; i++) {
        cd_json_key key = ((cd_json_key *)state->keys.data)[first + i];
        path->key = key.text;
        path->length = key.length;
        if (key.tag >= ON_STACK)
            lua_rawgeti(L, held.overflow, 2 * (lua_Integer)(key.tag - ON_STACK) + 1);
        int value = key.tag < ON_STACK ? held.overflow + 2 * (int)key.tag + 2 : top + 1;
        begin_member(state, i == 0);
        if (!write_key(L, state, path) || !write_value(L, state, value, path))
            return false;
        lua_settop(L, top);
    }
    state->keys.length = first * sizeof(cd_json_key);
    close_bracket(state, "}", held.count);
    return true;
}

/* Writes a copy in which each absent field that the list on top of the stack names is null. */
static bool write_with_nulls(lua_State *L, encoder *state, int table, step *path) {
    int names = lua_gettop(L), copy = names + 1;
    lua_newtable(L);
    for (lua_Integer i = 1; lua_rawgeti(L, names, i) == LUA_TSTRING; i++) {
        lua_pushlightuserdata(L, NULL);
        lua_rawset(L, copy);
    }
    lua_settop(L, copy);
    for (lua_pushnil(L); lua_next(L, table); lua_rawset(L, copy)) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
    }
    return write_object(L, state, copy, 0, path);
}

static bool write_table(lua_State *L, encoder *state, int table, const step *parent) {
    step path = {.parent = parent, .table = lua_topointer(L, table)};
    for (const step *above = parent; above; above = above->parent)
        if (above->table == path.table)
            return fail(L, parent, "cycle");
    if (state->out.failed)
        return fail(L, NULL, "memory");
    if (++state->depth > MAX_DEPTH)
        return fail(L, NULL, "depth");
    luaL_checkstack(L, 2 * ON_STACK + 12, "not enough memory");
    if (lua_getmetatable(L, table)) {
        int marker = lua_gettop(L);
        if (lua_rawequal(L, marker, OBJECT))
            return write_object(L, state, table, 0, &path);
        if (lua_rawequal(L, marker, ARRAY))
            return write_array(L, state, table, &path);
        lua_pushliteral(L, "__pairs");
        lua_rawget(L, marker);
        if (lua_rawequal(L, -1, ORDERED_PAIRS))
            return write_object(L, state, table, state->sorted ? 0 : marker, &path);
        lua_pushliteral(L, "__nulls");
        if (lua_rawget(L, marker) == LUA_TTABLE)
            return write_with_nulls(L, state, table, &path);
    }
    return lua_rawlen(L, table) > 0 ? write_array(L, state, table, &path)
                                    : write_object(L, state, table, 0, &path);
}

static bool write_number(lua_State *L, encoder *state, int index, const step *path) {
    if (lua_isinteger(L, index))
        return cd_json_write_integer(&state->out, state->form, lua_tointeger(L, index)) ||
               fail(L, path, "lossy_number");
    double real = lua_tonumber(L, index);
    if (!isfinite(real))
        return fail(L, path, "infinite");
    cd_json_write_real(&state->out, state->form, real);
    return true;
}

static bool write_word(encoder *state, const char *word) {
    cd_json_write(&state->out, word, strlen(word));
    return true;
}

/* May leave values of its own on the stack. */
static bool write_value(lua_State *L, encoder *state, int index, const step *path) {
    size_t length;
    const char *text;
    switch (lua_type(L, index)) {
    case LUA_TSTRING:
        text = lua_tolstring(L, index, &length);
        return cd_json_write_string(&state->out, state->form, text, length) ||
               fail(L, path, "bytes");
    case LUA_TNUMBER:
        return write_number(L, state, index, path);
    case LUA_TBOOLEAN:
        return lua_toboolean(L, index) ? write_word(state, "true") : write_word(state, "false");
    case LUA_TTABLE:
        return write_table(L, state, index, path);
    case LUA_TLIGHTUSERDATA:
        return lua_touserdata(L, index) ? fail(L, path, "userdata") : write_word(state, "null");
    default:
        text = luaL_testudata(L, index, "cordon.json.Number");
        if (!text)
            return fail(L, path, luaL_typename(L, index));
        return cd_json_write_number_text(&state->out, state->form, text, lua_rawlen(L, index)) ||
               fail(L, path, "lossy_number");
    }
}
// NOLINTEND(misc-no-recursion)

static int close_encoder(lua_State *L) {
    encoder *state = luaL_checkudata(L, 1, "cordon.json.Encoder");
    cd_buffer_free(&state->out);
    cd_buffer_free(&state->keys);
    return 0;
}

static encoder *push_encoder(lua_State *L) {
    static const luaL_Reg methods[] = {{"close", close_encoder}, {NULL, NULL}};
    encoder *state = lua_touserdata(L, SPARE);
    if (state) {
        lua_pushvalue(L, SPARE);
        lua_pushnil(L);
        lua_replace(L, SPARE);
    } else {
        state = cd_new_object(L, "cordon.json.Encoder", sizeof *state, 0, methods);
        state->out.heap = state->keys.heap = &cd_host_of(L)->heap;
    }
    return state;
}

static void recycle(cd_buffer *buffer) {
    if (buffer->failed || buffer->capacity > SPARE_BYTES)
        cd_buffer_free(buffer);
    buffer->length = 0;
}

static int encode(lua_State *L) {
    lua_settop(L, 3);
    const cd_json_form *form = cd_json_form_named(luaL_optstring(L, 3, "exact"));
    lua_Integer indent = luaL_optinteger(L, 2, 0);
    luaL_argcheck(L, indent >= 0 && indent <= 16, 2, "out of range");
    luaL_argcheck(L, form, 3, "unknown form");
    encoder *state = push_encoder(L);
    state->form = form;
    state->sorted = !lua_isnil(L, 3);
    state->indent = (int)indent;
    state->depth = 0;
    bool written = write_value(L, state, 1, NULL);
    if (written && state->out.failed)
        written = fail(L, NULL, "memory");
    if (written) {
        lua_pushlstring(L, state->out.data, state->out.length);
    } else {
        lua_pushnil(L);
        lua_insert(L, -3);
    }
    recycle(&state->out);
    recycle(&state->keys);
    lua_copy(L, 4, SPARE);
    return written ? 1 : 3;
}

static int new_encode(lua_State *L) {
    lua_settop(L, 3);
    lua_pushnil(L);
    lua_pushcclosure(L, encode, 4);
    return 1;
}

int cd_open_json_encode(lua_State *L) {
    static const luaL_Reg functions[] = {{"new", new_encode}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
