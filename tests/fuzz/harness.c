/* The one libFuzzer program. It opens a host and hands each input to the target that driver.lua
 * loads. The host's C is instrumented by the compiler, and Lua by a hook on its lines. */

#include "runtime/host.h"

#include <lauxlib.h>
#include <sodium/crypto_generichash.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(readability-identifier-naming): libFuzzer's names */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);
/* NOLINTEND(readability-identifier-naming) */

typedef struct input {
    const uint8_t *bytes;
    size_t size;
} input;

static cordon_host *host;
static int take_input = LUA_NOREF, reshape = LUA_NOREF;
static bool is_idle;

/* libFuzzer clears this section before each input, and reads it as coverage afterwards. */
__attribute__((used, section("__libfuzzer_extra_counters"))) static uint8_t steps[1 << 14];
static uint32_t previous_line;

/* Counts the step from one line to the next, so both ways out of a condition are told apart. */
static void count_line(lua_State *L, lua_Debug *where) {
    lua_getinfo(L, "S", where);
    uint32_t line = ((uint32_t)(uintptr_t)where->source + (uint32_t)where->currentline * 40503U) *
                        2654435761U >>
                    16;
    uint8_t *count = &steps[(line ^ previous_line) % sizeof steps];
    *count += *count < UINT8_MAX;
    previous_line = line >> 1;
}

static void fail(const char *message) {
    fprintf(stderr, "finding: %s\n", message);
    abort();
}

/* done(finding): the driver has dealt with what it was given. */
static int done(lua_State *L) {
    if (!lua_isnoneornil(L, 1))
        fail(luaL_checkstring(L, 1));
    is_idle = true;
    return 0;
}

/* BLAKE2b-256, which guards a manifest and which the Lua API does not offer. */
static int checksum(lua_State *L) {
    size_t size;
    const char *bytes = luaL_checklstring(L, 1, &size);
    uint8_t sum[crypto_generichash_BYTES];
    crypto_generichash(sum, sizeof sum, (const uint8_t *)bytes, size, NULL, 0);
    lua_pushlstring(L, (const char *)sum, sizeof sum);
    return 1;
}

/* Calls driver(directory, done, checksum, arguments), and keeps the functions that it returns. */
static int load_driver(lua_State *L) {
    char **argv = lua_touserdata(L, 1);
    if (luaL_loadfile(L, CORDON_FUZZ_DIR "/driver.lua") != LUA_OK)
        return lua_error(L);
    lua_pushstring(L, CORDON_FUZZ_DIR);
    lua_pushcfunction(L, done);
    lua_pushcfunction(L, checksum);
    lua_newtable(L);
    for (int i = 1; argv[i]; i++) {
        lua_pushstring(L, argv[i]);
        lua_rawseti(L, -2, i);
    }
    lua_call(L, 4, 2);
    reshape = luaL_ref(L, LUA_REGISTRYINDEX);
    take_input = luaL_ref(L, LUA_REGISTRYINDEX);
    return 0;
}

static int start_input(lua_State *L) {
    const input *given = lua_touserdata(L, 1);
    lua_rawgeti(L, LUA_REGISTRYINDEX, take_input);
    lua_pushlstring(L, (const char *)given->bytes, given->size);
    lua_call(L, 1, 0);
    return 0;
}

static void run(lua_CFunction start, void *argument) {
    is_idle = false;
    if (!cd_host_protect(host, start, argument))
        fail(host->fault);
    while (!is_idle)
        if (!cd_host_turn(host))
            fail(host->fault);
}

/* Whatever is still allocated after this is a leak. */
static void close_host(void) {
    cd_host_close(host);
    host = NULL;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) { /* NOLINT(readability-non-const-parameter) */
    (void)argc;
    host = cd_host_open(NULL, NULL);
    if (!host)
        fail("cannot open a host");
    /* Every coroutine inherits the hook. */
    lua_sethook(host->L, count_line, LUA_MASKLINE, 0);
    run(load_driver, *argv);
    /* Only now, so that it runs before the exit handlers of libraries that the seeds have loaded.
     */
    if (atexit(close_host) != 0)
        fail("cannot register the closing of the host");
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    previous_line = 0;
    run(start_input, &(input){bytes, size});
    return 0;
}

/* A quarter of the mutations are offered to reshape.lua first. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    if (seed % 4 != 0)
        return LLVMFuzzerMutate(bytes, size, room);
    lua_State *L = host->L;
    lua_rawgeti(L, LUA_REGISTRYINDEX, reshape);
    lua_pushlstring(L, (const char *)bytes, size);
    lua_pushinteger(L, seed);
    if (lua_pcall(L, 2, 1, 0) != LUA_OK)
        fail(lua_tostring(L, -1));
    size_t length = 0;
    const char *text = lua_tolstring(L, -1, &length);
    bool fits = text && length <= room;
    if (fits)
        memcpy(bytes, text, length);
    lua_pop(L, 1);
    return fits ? length : LLVMFuzzerMutate(bytes, size, room);
}
