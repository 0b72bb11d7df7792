/* cordon.core.guest: a mod's Lua state in this process, and the frames that any mod exchanges. */

#include "mod/guest.h"
#include "mod/data.h"
#include "runtime/bind.h"
#include "runtime/modules.h"
#include "runtime/work.h"

#define GUEST "cordon.mod_guest"
#define SCRATCH "cordon.mod_scratch"
#define ARRAY lua_upvalueindex(1)

enum {
    KEPT_BYTES = 64 << 10
};

static cd_guest **slot_of(lua_State *L) {
    return (cd_guest **)luaL_checkudata(L, 1, GUEST);
}

static cd_guest *check_guest(lua_State *L) {
    cd_guest *guest = *slot_of(L);
    luaL_argcheck(L, guest, 1, "the guest is closed");
    return guest;
}

static void push_and_empty(lua_State *L, cd_buffer *buffer) {
    lua_pushlstring(L, buffer->data, buffer->length);
    buffer->length = 0;
    if (buffer->capacity > KEPT_BYTES)
        cd_buffer_free(buffer);
}

static int guest_feed(lua_State *L) {
    size_t length;
    const char *bytes = luaL_checklstring(L, 2, &length);
    lua_pushboolean(L, cd_guest_feed(check_guest(L), bytes, length));
    return 1;
}

static int guest_unread(lua_State *L) {
    cd_guest *guest = check_guest(L);
    lua_pushinteger(L, (lua_Integer)(guest->inbox.length - guest->inbox_read));
    return 1;
}

static int guest_run(lua_State *L) {
    static const char *const names[] = {"idle", "busy", "stopped"};
    cd_guest *guest = check_guest(L);
    lua_pushstring(L, names[cd_guest_run(guest, (int64_t)(luaL_checknumber(L, 2) * 1e9))]);
    push_and_empty(L, &guest->outbox);
    lua_pushinteger(L, guest->cpu_ns);
    lua_pushinteger(L, (lua_Integer)guest->used);
    lua_pushinteger(L, (lua_Integer)guest->peak);
    return 5;
}

static int guest_close(lua_State *L) {
    cd_guest **slot = slot_of(L);
    cd_guest_close(*slot);
    *slot = NULL;
    return 0;
}

typedef struct disposal {
    cd_work work;
    cd_guest *guest;
} disposal;

static void release_disposal(cd_work *work) {
    disposal *self = (disposal *)work;
    cd_guest_close(self->guest);
    self->guest = NULL;
}

static int run_disposal(cd_work *work) {
    release_disposal(work);
    return 0;
}

/* Freeing a large state takes many frames' time, so this gives it to a worker. */
static int guest_dispose(lua_State *L) {
    static const cd_work_type type = {.run = run_disposal, .release = release_disposal};
    cd_guest **slot = slot_of(L);
    disposal *self = cd_work_new(L, &type, sizeof *self);
    self->guest = *slot;
    *slot = NULL;
    return 1;
}

static int open_guest(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"feed", guest_feed},       {"unread", guest_unread}, {"run", guest_run},
        {"dispose", guest_dispose}, {"close", guest_close},   {NULL, NULL},
    };
    size_t cap = (size_t)luaL_checkinteger(L, 1);
    int64_t runaway_ns = luaL_checkinteger(L, 2);
    cd_guest **slot = (cd_guest **)cd_new_object(L, GUEST, sizeof(cd_guest *), 0, methods);
    *slot = cd_guest_open(&cd_host_of(L)->heap, cap, runaway_ns);
    return *slot != NULL;
}

static int pack(lua_State *L) {
    cd_buffer *scratch = lua_touserdata(L, lua_upvalueindex(2));
    scratch->length = 0;
    const char *problem = cd_data_pack(L, 1, ARRAY, scratch);
    if (problem) {
        lua_pushnil(L);
        lua_pushstring(L, problem);
        return 2;
    }
    push_and_empty(L, scratch);
    return 1;
}

static int unpack(lua_State *L) {
    size_t length;
    const char *bytes = luaL_checklstring(L, 1, &length);
    size_t offset = (size_t)luaL_checkinteger(L, 2) - 1;
    luaL_argcheck(L, offset <= length, 2, "out of range");
    size_t size = cd_data_frame(bytes + offset, length - offset);
    lua_pushinteger(L, (lua_Integer)(offset + size) + 1);
    int count = size > 0 ? cd_data_unpack(L, bytes + offset, size, ARRAY) : -1;
    return count + 1;
}

static int close_scratch(lua_State *L) {
    cd_buffer_free(luaL_checkudata(L, 1, SCRATCH));
    return 0;
}

int cd_open_guest(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"open", open_guest}, {"pack", pack}, {"unpack", unpack}, {NULL, NULL}};
    static const luaL_Reg scratch_methods[] = {{"close", close_scratch}, {NULL, NULL}};
    luaL_newlibtable(L, functions);
    cd_require(L, "cordon.core.json");
    lua_getfield(L, -1, "Array");
    lua_remove(L, -2);
    cd_buffer *scratch = cd_new_object(L, SCRATCH, sizeof *scratch, 0, scratch_methods);
    scratch->heap = &cd_host_of(L)->heap;
    luaL_setfuncs(L, functions, 2);
    cd_set_integer(L, "MOST_BYTES", CD_DATA_MOST_BYTES);
    return 1;
}
