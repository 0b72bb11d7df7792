/* cordon.core.stdio: what passing the host's standard streams through needs to know and do. */

#include "runtime/bind.h"
#include "runtime/descriptor.h"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#define RAW_MODE "cordon.raw_mode"

typedef struct raw_mode {
    bool active;
    struct termios before;
} raw_mode;

/* Gives a name for the regular file that a descriptor's number is open on, or nil. */
static int regular_file(lua_State *L) {
    struct stat status;
    if (fstat((int)luaL_checkinteger(L, 1), &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    lua_pushfstring(L, "%I:%I", (lua_Integer)status.st_dev, (lua_Integer)status.st_ino);
    return 1;
}

/* A job in the background would be stopped for changing the terminal's mode. */
static int is_interactive(lua_State *L) {
    lua_pushboolean(L, isatty(STDOUT_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp());
    return 1;
}

static int is_in_background(lua_State *L) {
    pid_t foreground = tcgetpgrp((int)luaL_checkinteger(L, 1));
    lua_pushboolean(L, foreground >= 0 && foreground != getpgrp());
    return 1;
}

static int raw_mode_close(lua_State *L) {
    raw_mode *self = luaL_checkudata(L, 1, RAW_MODE);
    if (self->active)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &self->before);
    self->active = false;
    return 0;
}

static int enter_raw_mode(lua_State *L) {
    static const luaL_Reg methods[] = {{"close", raw_mode_close}, {NULL, NULL}};
    raw_mode *self = cd_new_object(L, RAW_MODE, sizeof *self, 0, methods);
    if (tcgetattr(STDIN_FILENO, &self->before) == 0) {
        struct termios raw = self->before;
        cfmakeraw(&raw);
        self->active = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
    }
    return 1;
}

static int copy_size(lua_State *L) {
    struct winsize size;
    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(cd_descriptor_check(L, 1)->fd, TIOCSWINSZ, &size);
    return 0;
}

int cd_open_stdio(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"regular_file", regular_file},
        {"is_interactive", is_interactive},
        {"is_in_background", is_in_background},
        {"raw_mode", enter_raw_mode},
        {"copy_size", copy_size},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
