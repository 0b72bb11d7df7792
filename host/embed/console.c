/* The Lua file that stands in for the three standard streams in an embedded host. */

#include "embed/embed.h"

#include <lauxlib.h>
#include <stdio.h>

typedef struct console {
    luaL_Stream stream;
    cd_embed *embed;
    size_t length;
    char line[4096]; /* a longer one is logged in pieces */
} console;

void cd_embed_log(cd_embed *embed, const char *line, size_t length) {
    if (!embed->log || !cd_embed_may_call(embed))
        return;
    cd_embed_swap_locale(embed);
    embed->log(embed->log_user, line, length);
    cd_embed_swap_locale(embed);
}

static void log_line(console *self) {
    size_t length = self->length;
    self->line[length] = '\0';
    self->length = 0;
    cd_embed_log(self->embed, self->line, length);
}

static ssize_t write_bytes(void *cookie, const char *bytes, size_t length) {
    console *self = cookie;
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == '\n' || self->length == sizeof self->line - 1)
            log_line(self);
        if (bytes[i] != '\n')
            self->line[self->length++] = bytes[i];
    }
    return (ssize_t)length;
}

static ssize_t read_nothing(void *cookie, char *bytes, size_t length) {
    (void)cookie, (void)bytes, (void)length;
    return 0;
}

/* Like a standard file, it stays open for as long as the host does. */
static int close_console(lua_State *L) {
    console *self = lua_touserdata(L, 1);
    if (self->embed->closing && !self->embed->stepping)
        return luaL_fileresult(L, fclose(self->stream.f) == 0, NULL);
    self->stream.closef = close_console;
    lua_pushnil(L);
    lua_pushliteral(L, "cannot close standard file");
    return 2;
}

void cd_embed_push_console(lua_State *L) {
    console *self = lua_newuserdatauv(L, sizeof *self, 0);
    *self = (console){.embed = cd_host_of(L)->embed};
    luaL_setmetatable(L, LUA_FILEHANDLE);
    cookie_io_functions_t functions = {.read = read_nothing, .write = write_bytes};
    self->stream.f = fopencookie(self, "r+", functions);
    if (!self->stream.f) {
        luaL_error(L, "not enough memory");
        return;
    }
    self->stream.closef = close_console;
    setvbuf(self->stream.f, NULL, _IONBF, 0);
}
