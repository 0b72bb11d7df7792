/* cordon.core.workspace: opens a workspace, finds what changed in it, and applies that. */

#include "runtime/bind.h"
#include "runtime/work.h"
#include "workspace/moment.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

/* open(dir) gives its real path, the present moment, and whether that is exact. */
static int workspace_open(lua_State *L) {
    const char *given = cd_check_text(L, 1);
    char path[PATH_MAX];
    struct stat status;
    if (!realpath(given, path) || stat(path, &status) < 0)
        return cd_push_errno(L, "open the workspace", given);
    if (!S_ISDIR(status.st_mode)) {
        errno = ENOTDIR;
        return cd_push_errno(L, "open the workspace", given);
    }
    bool exact;
    lua_pushstring(L, path);
    lua_pushinteger(L, cd_moment_now(&exact));
    lua_pushboolean(L, exact);
    return 3;
}

typedef struct settle_work {
    cd_work work;
    int64_t moment;
} settle_work;

static int settle_run(cd_work *work) {
    ((settle_work *)work)->moment = cd_moment_settle();
    return 0;
}

static int settle_push(lua_State *L, cd_work *work) {
    lua_pushinteger(L, ((settle_work *)work)->moment);
    return 1;
}

static int workspace_settle(lua_State *L) {
    static const cd_work_type type = {.run = settle_run, .push = settle_push};
    cd_work_new(L, &type, sizeof(settle_work));
    return 1;
}

int cd_open_workspace(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"open", workspace_open},
        {"settle", workspace_settle},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
