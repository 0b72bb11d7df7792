/* cordon.core.terminal: what the command line needs for prompts, progress and its signal pipe. */

#include "runtime/bind.h"
#include "runtime/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define HIDDEN_INPUT "cordon.hidden_input"

enum {
    USUAL_WIDTH = 80,
    LONGEST_LINE = 4096
};

typedef struct hidden_input {
    bool active;
    struct termios before;
} hidden_input;

static int width(lua_State *L) {
    struct winsize size = {0};
    bool known = ioctl((int)luaL_checkinteger(L, 1), TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    lua_pushinteger(L, known ? size.ws_col : USUAL_WIDTH);
    return 1;
}

/* What was typed before a question was shown is no answer to it. */
static int open_input(lua_State *L) {
    tcflush(STDIN_FILENO, TCIFLUSH);
    cd_descriptor *input = cd_descriptor_new(L);
    input->shared = true;
    input->fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return input->fd < 0 ? cd_push_errno(L, "open", "the terminal") : 1;
}

/* Gives what is there, "" when nothing is yet, and nil at the end or on an error. */
static int read_ready(lua_State *L) {
    char bytes[LONGEST_LINE];
    ssize_t count = read(cd_descriptor_check(L, 1)->fd, bytes, sizeof bytes);
    if (count > 0)
        lua_pushlstring(L, bytes, (size_t)count);
    else if (count < 0 && (errno == EAGAIN || errno == EINTR))
        lua_pushliteral(L, "");
    else
        lua_pushnil(L);
    return 1;
}

static int show_input(lua_State *L) {
    hidden_input *self = luaL_checkudata(L, 1, HIDDEN_INPUT);
    if (self->active)
        tcsetattr(STDIN_FILENO, TCSANOW, &self->before);
    self->active = false;
    return 0;
}

/* Turns echo off until the handle is closed. */
static int hide_input(lua_State *L) {
    static const luaL_Reg methods[] = {{"close", show_input}, {NULL, NULL}};
    hidden_input *self = cd_new_object(L, HIDDEN_INPUT, sizeof *self, 0, methods);
    if (tcgetattr(STDIN_FILENO, &self->before) < 0)
        return cd_push_errno(L, "read the settings of", "the terminal");
    struct termios quiet = self->before;
    quiet.c_lflag &= ~(tcflag_t)(ECHO | ECHONL);
    /* A shell turns the echo on when a job stops, and leaves it on when the job goes on. */
    quiet.c_cc[VSUSP] = _POSIX_VDISABLE;
    if (tcsetattr(STDIN_FILENO, TCSANOW, &quiet) < 0)
        return cd_push_errno(L, "turn off the echo of", "the terminal");
    self->active = true;
    return 1;
}

int cd_open_terminal(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"width", width},     {"open_input", open_input},
        {"read", read_ready}, {"hide_input", hide_input},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
