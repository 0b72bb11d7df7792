/* Build tool: compiles Lua files to bytecode and writes the table that runtime/bundle.h declares.
 * Usage: bundle OUT.c OUT.bin FILE... (sorted, relative to the source root) */

#include "shorten.h"

#include <lauxlib.h>
#include <lua.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int write_chunk(lua_State *L, const void *bytes, size_t length, void *file) {
    (void)L;
    return length > 0 && fwrite(bytes, length, 1, file) != 1;
}

/* Entries hold offsets, not pointers, so that the table needs no relocation at start-up. */
static int add_file(lua_State *L, const char *path, FILE *table, FILE *blob) {
    if (luaL_loadfilex(L, path, "t") != LUA_OK) {
        fprintf(stderr, "%s\n", lua_tostring(L, -1));
        return 1;
    }
    long start = ftell(blob);
    char *chunk = NULL;
    size_t length = 0;
    FILE *memory = open_memstream(&chunk, &length);
    int failed = !memory || lua_dump(L, write_chunk, memory, 0) != 0;
    failed |= memory && fclose(memory) != 0;
#ifdef CORDON_KEEP_NAMES
    failed = failed || write_chunk(L, chunk, length, blob);
#else
    failed = failed || !cd_shorten_chunk(chunk, length, blob);
#endif
    free(chunk);
    fprintf(table, "    {\"%s\", %ld, %ld},\n", path, start, ftell(blob) - start);
    lua_pop(L, 1);
    return failed;
}

int main(int argc, char **argv) {
    if (argc < 4)
        return 2;
    lua_State *L = luaL_newstate();
    FILE *table = fopen(argv[1], "we");
    FILE *blob = fopen(argv[2], "wbe");
    if (!L || !table || !blob) {
        perror("bundle");
        return 1;
    }
    fputs("#include \"runtime/bundle.h\"\nconst cd_bundled cd_bundle[] = {\n", table);
    int failed = 0;
    for (int i = 3; i < argc; i++)
        failed |= add_file(L, argv[i], table, blob);
    fprintf(table, "};\nconst size_t cd_bundle_count = %d;\n", argc - 3);
    fprintf(table,
            "__asm__(\".section .rodata\\n.globl cd_bundle_bytes\\n.hidden cd_bundle_bytes\\n\"\n"
            "        \"cd_bundle_bytes:\\n.incbin \\\"%s\\\"\\n.previous\");\n",
            argv[2]);
    failed |= fclose(table) | fclose(blob);
    lua_close(L);
    if (failed)
        remove(argv[1]);
    return failed != 0;
}
