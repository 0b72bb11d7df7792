/* cordon.core.json: decodes JSON text into Lua values, and finds a value's place in the text. */

#include "runtime/bind.h"
#include "json/reader.h"

#include <string.h>

/* An object that keeps its keys' order has a metatable of its own, which lists them. */
#define ARRAY lua_upvalueindex(1)
#define OBJECT lua_upvalueindex(2)
#define NUMBER lua_upvalueindex(3)

/* Members wait on the Lua stack, this many values at most, so that most tables are made at their
 * final size. Below them lies the table, or nil until it is made. */
#define BATCH 64
#define ORDERED_PAIRS 3 /* the argument of decode */

typedef struct frame {
    int slot;
    int waiting;
    lua_Integer stored; /* items, or keys in the order */
    uint64_t seen;      /* a bit for each key's hash: most keys need no search for a duplicate */
    bool object, made;
    bool repeated; /* the first waiting key is already in the order */
} frame;

typedef struct decoder {
    cd_json_reader reader;
    bool ordered, duplicates;
    frame frames[CD_JSON_MAX_DEPTH + 1]; /* the first holds the whole value */
} decoder;

static void push_string(lua_State *L, const cd_json_reader *reader) {
    size_t length = (size_t)(reader->at - reader->token) - 2;
    if (!reader->escaped) {
        lua_pushlstring(L, reader->token + 1, length);
        return;
    }
    luaL_Buffer buffer;
    luaL_pushresultsize(&buffer, cd_json_unescape(reader, luaL_buffinitsize(L, &buffer, length)));
}

static void push_number(lua_State *L, const cd_json_reader *reader) {
    if (reader->number.is_integer) {
        lua_pushinteger(L, reader->number.integer);
    } else if (reader->number.is_real && !reader->number.whole) {
        lua_pushnumber(L, reader->number.real);
    } else {
        size_t length = (size_t)(reader->at - reader->token);
        memcpy(lua_newuserdatauv(L, length, 0), reader->token, length);
        lua_pushvalue(L, NUMBER);
        lua_setmetatable(L, -2);
    }
}

static void make_table(lua_State *L, const decoder *state, frame *top) {
    int count = top->object ? top->waiting / 2 : top->waiting;
    lua_createtable(L, top->object ? 0 : count, top->object ? count : 0);
    if (top->object && state->ordered && count > 0) {
        lua_createtable(L, count, 1);
        lua_pushvalue(L, ORDERED_PAIRS);
        lua_setfield(L, -2, "__pairs");
    } else {
        lua_pushvalue(L, top->object ? OBJECT : ARRAY);
    }
    lua_setmetatable(L, -2);
    lua_replace(L, top->slot);
    top->made = true;
}

static void record_order(lua_State *L, frame *top) {
    lua_getmetatable(L, top->slot);
    for (int i = top->repeated ? 3 : 1; i < top->waiting; i += 2) {
        lua_pushvalue(L, top->slot + i);
        lua_rawseti(L, -2, ++top->stored);
    }
    lua_pop(L, 1);
    top->repeated = false;
}

static void store_waiting(lua_State *L, const decoder *state, frame *top) {
    bool fresh = !top->made;
    if (fresh)
        make_table(L, state, top);
    if (top->object) {
        if (state->ordered)
            record_order(L, top);
        for (int i = 0; i < top->waiting; i += 2)
            lua_rawset(L, top->slot);
    } else if (fresh) {
        for (int i = top->waiting; i > 0; i--)
            lua_rawseti(L, top->slot, i);
        top->stored = top->waiting;
    } else {
        /* A table that has to grow keeps its items in an array only if they come in order. */
        for (int i = 1; i <= top->waiting; i++) {
            lua_pushvalue(L, top->slot + i);
            lua_rawseti(L, top->slot, ++top->stored);
        }
        lua_settop(L, top->slot);
    }
    top->waiting = 0;
}

/* Whether the object already has the key on top of the stack. */
static bool is_duplicate(lua_State *L, frame *top) {
    size_t length;
    const unsigned char *key = (const unsigned char *)lua_tolstring(L, -1, &length);
    size_t hash = length ? length * 5 + (size_t)key[0] * 3 + key[length - 1] : 0;
    uint64_t bit = 1ULL << (hash % 64), seen = top->seen;
    top->seen |= bit;
    if (!(seen & bit))
        return false;
    for (int i = 1; i < top->waiting; i += 2)
        if (lua_rawequal(L, top->slot + i, -1))
            return true;
    if (!top->made)
        return false;
    lua_pushvalue(L, -1);
    bool found = lua_rawget(L, top->slot) != LUA_TNIL;
    lua_pop(L, 1);
    return found;
}

static bool push_key(lua_State *L, decoder *state, frame *top) {
    push_string(L, &state->reader);
    if (!is_duplicate(L, top))
        return true;
    if (!state->duplicates)
        return false;
    /* Waiting members are stored last first, so the earlier value has to go in before. */
    lua_pop(L, 1);
    store_waiting(L, state, top);
    top->repeated = true;
    push_string(L, &state->reader);
    return true;
}

/* Returns nil, the problem, its line and column, and the key on top of the stack if `duplicate`. */
static int push_problem(lua_State *L, cd_json_reader *reader, bool duplicate) {
    int key = lua_gettop(L);
    size_t line, column;
    if (duplicate)
        reader->at = reader->token;
    cd_json_position(reader, &line, &column);
    lua_pushnil(L);
    lua_createtable(L, 0, 5);
    cd_set_text(L, "text", duplicate ? "duplicate key" : reader->problem);
    cd_set_boolean(L, "too_deep", reader->too_deep);
    cd_set_integer(L, "line", (lua_Integer)line);
    cd_set_integer(L, "column", (lua_Integer)column);
    if (duplicate) {
        lua_pushvalue(L, key);
        lua_setfield(L, -2, "key");
    }
    return 2;
}

static int build(lua_State *L, decoder *state) {
    cd_json_reader *reader = &state->reader;
    frame *top = state->frames;
    *top = (frame){0};
    for (;;) {
        cd_json_kind kind = cd_json_next(reader);
        switch (kind) {
        case CD_JSON_FAILED:
            return push_problem(L, reader, false);
        case CD_JSON_END:
            return 1;
        case CD_JSON_ARRAY:
        case CD_JSON_OBJECT:
            luaL_checkstack(L, BATCH + 10, "not enough memory");
            lua_pushnil(L);
            *++top = (frame){.slot = lua_gettop(L), .object = kind == CD_JSON_OBJECT};
            continue;
        case CD_JSON_CLOSE:
            store_waiting(L, state, top--);
            break;
        case CD_JSON_KEY:
            if (!push_key(L, state, top))
                return push_problem(L, reader, true);
            break;
        case CD_JSON_STRING:
            push_string(L, reader);
            break;
        case CD_JSON_NUMBER:
            push_number(L, reader);
            break;
        case CD_JSON_NULL:
            lua_pushlightuserdata(L, NULL);
            break;
        case CD_JSON_FALSE:
        case CD_JSON_TRUE:
            lua_pushboolean(L, kind == CD_JSON_TRUE);
            break;
        }
        if (++top->waiting == BATCH)
            store_waiting(L, state, top);
    }
}

static int decode(lua_State *L) {
    size_t length;
    const char *text = luaL_checklstring(L, 1, &length);
    lua_settop(L, 6);
    cd_json_syntax syntax = {.depth = (int)luaL_optinteger(L, 2, 0),
                             .lenient = lua_toboolean(L, 4),
                             .replace_surrogates = lua_toboolean(L, 5)};
    decoder state;
    state.ordered = lua_toboolean(L, ORDERED_PAIRS);
    state.duplicates = lua_toboolean(L, 6);
    cd_json_start(&state.reader, text, length, syntax);
    return build(L, &state);
}

/* Reads to the end of the value whose first token was `kind`. */
static bool skip_value(cd_json_reader *reader, cd_json_kind kind) {
    int depth = reader->depth - (kind == CD_JSON_ARRAY || kind == CD_JSON_OBJECT);
    while (kind != CD_JSON_FAILED && reader->depth > depth)
        kind = cd_json_next(reader);
    return kind != CD_JSON_FAILED;
}

/* Reads an open container up to the first token of the member named on top of the stack. Returns
 * that token's kind, or CD_JSON_CLOSE if there is no such member. */
static cd_json_kind find_member(lua_State *L, cd_json_reader *reader, const char **key) {
    for (lua_Integer index = 1;; index++) {
        cd_json_kind kind = cd_json_next(reader);
        *key = reader->token;
        if (kind == CD_JSON_KEY) {
            push_string(L, reader);
            kind = cd_json_next(reader);
        } else {
            lua_pushinteger(L, index);
        }
        bool found = lua_rawequal(L, -1, -2);
        lua_pop(L, 1);
        if (found || kind == CD_JSON_CLOSE)
            return kind;
        if (!skip_value(reader, kind))
            return CD_JSON_FAILED;
    }
}

static int locate(lua_State *L) {
    size_t length;
    const char *text = luaL_checklstring(L, 1, &length);
    luaL_checktype(L, 2, LUA_TTABLE);
    cd_json_reader reader;
    cd_json_start(&reader, text, length,
                  (cd_json_syntax){.lenient = true, .replace_surrogates = true});
    cd_json_kind kind = cd_json_next(&reader);
    const char *key = reader.token;
    for (lua_Integer step = 1; lua_rawgeti(L, 2, step) != LUA_TNIL; step++) {
        if (kind != CD_JSON_ARRAY && kind != CD_JSON_OBJECT)
            return 0;
        kind = find_member(L, &reader, &key);
        lua_pop(L, 1);
    }
    const char *first = reader.token;
    if (kind == CD_JSON_CLOSE || !skip_value(&reader, kind))
        return 0;
    lua_pushinteger(L, first - text + 1);
    lua_pushinteger(L, reader.at - text);
    lua_pushinteger(L, key - text + 1);
    return 3;
}

static int number_text(lua_State *L) {
    const char *text = luaL_checkudata(L, 1, "cordon.json.Number");
    lua_pushlstring(L, text, lua_rawlen(L, 1));
    return 1;
}

static void push_marker(lua_State *L, const char *field, const char *name) {
    luaL_newmetatable(L, name);
    lua_pushvalue(L, -1);
    lua_setfield(L, 1, field);
}

int cd_open_json(lua_State *L) {
    static const luaL_Reg functions[] = {{"decode", decode}, {"locate", locate}, {NULL, NULL}};
    lua_settop(L, 0);
    lua_newtable(L);
    lua_pushlightuserdata(L, NULL);
    lua_setfield(L, 1, "null");
    push_marker(L, "Array", "cordon.json.Array");
    push_marker(L, "Object", "cordon.json.Object");
    push_marker(L, "Number", "cordon.json.Number");
    lua_pushcfunction(L, number_text);
    lua_setfield(L, -2, "__tostring");
    luaL_setfuncs(L, functions, 3);
    return 1;
}
