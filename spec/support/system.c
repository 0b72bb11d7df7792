/* support.system: the system calls that specs need, kept apart from the code that they test. */

#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <lauxlib.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int int_at(lua_State *L, int index) {
    return (int)luaL_checkinteger(L, index);
}

static int push_status(lua_State *L, int status, const char *subject) {
    return luaL_fileresult(L, status >= 0, subject);
}

static int push_integer(lua_State *L, lua_Integer value, const char *subject) {
    if (value < 0)
        return push_status(L, -1, subject);
    lua_pushinteger(L, value);
    return 1;
}

/* The strings stay valid for as long as the list at `index` holds them. */
static char **strings_at(lua_State *L, int index) {
    lua_Integer count = luaL_len(L, index);
    char **strings = lua_newuserdatauv(L, (size_t)(count + 1) * sizeof *strings, 0);
    for (lua_Integer i = 0; i < count; i++) {
        luaL_argcheck(L, lua_rawgeti(L, index, i + 1) == LUA_TSTRING, index, "needs strings");
        strings[i] = (char *)lua_tostring(L, -1);
        lua_pop(L, 1);
    }
    strings[count] = NULL;
    return strings;
}

typedef struct launch {
    const char *program, *directory;
    char **argv, **env;
    int stdio[3];
    pid_t parent;
} launch;

/* Returns only on failure. The child leads a session, and dies if the spec's host does. */
static void become(const launch *plan) {
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != plan->parent)
        return;
    for (int fd = 0; fd < 3; fd++)
        if (dup2(plan->stdio[fd], fd) < 0)
            return;
    if (isatty(STDIN_FILENO))
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    if (!plan->directory || chdir(plan->directory) == 0)
        execve(plan->program, plan->argv, plan->env);
}

/* spawn(program, argv, env, directory, stdin, stdout, stderr) gives the pid. */
static int spawn(lua_State *L) {
    launch plan = {.program = luaL_checkstring(L, 1),
                   .directory = luaL_optstring(L, 4, NULL),
                   .stdio = {int_at(L, 5), int_at(L, 6), int_at(L, 7)},
                   .parent = getpid()};
    plan.argv = strings_at(L, 2);
    plan.env = strings_at(L, 3);
    int report[2];
    if (pipe2(report, O_CLOEXEC) < 0)
        return push_status(L, -1, plan.program);
    pid_t pid = fork();
    if (pid == 0) {
        become(&plan);
        _exit(write(report[1], &errno, sizeof errno) < 0 ? 126 : 127);
    }
    int failure = errno;
    close(report[1]);
    if (pid > 0 && read(report[0], &failure, sizeof failure) > 0) {
        waitpid(pid, NULL, 0);
        pid = -1;
    }
    close(report[0]);
    errno = failure;
    return push_integer(L, pid, plan.program);
}

static void set_integer(lua_State *L, const char *name, lua_Integer value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, name);
}

/* reap(pid) gives {code or signal, cpu_ms}, or false while the child runs. */
static int reap(lua_State *L) {
    int status = 0;
    struct rusage usage;
    pid_t pid = wait4(int_at(L, 1), &status, WNOHANG | __WALL, &usage);
    if (pid < 0)
        return push_status(L, -1, "wait");
    if (pid == 0) {
        lua_pushboolean(L, 0);
        return 1;
    }
    lua_newtable(L);
    if (WIFEXITED(status))
        set_integer(L, "code", WEXITSTATUS(status));
    else
        set_integer(L, "signal", WTERMSIG(status));
    set_integer(L, "cpu_ms",
                (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
                    (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000);
    return 1;
}

static int send_signal(lua_State *L) {
    int pid = int_at(L, 1);
    luaL_argcheck(L, pid > 1 || pid < -1, 1, "must name one process or one group");
    return push_status(L, kill(pid, int_at(L, 2)), "kill");
}

static int adopt_orphans(lua_State *L) {
    return push_status(L, prctl(PR_SET_CHILD_SUBREAPER, 1), "prctl");
}

/* pipe(child_reads) gives our end, which never blocks, and the child's. */
static int make_pipe(lua_State *L) {
    int ends[2], ours = lua_toboolean(L, 1);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return push_status(L, -1, "pipe");
    fcntl(ends[ours], F_SETFL, O_NONBLOCK);
    lua_pushinteger(L, ends[ours]);
    lua_pushinteger(L, ends[!ours]);
    return 2;
}

/* terminal() gives the two sides of a pseudo-terminal, ours first. */
static int make_terminal(lua_State *L) {
    int ours = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    if (ours < 0)
        return push_status(L, -1, "/dev/ptmx");
    int theirs = unlockpt(ours) < 0 ? -1 : ioctl(ours, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (theirs < 0) {
        close(ours);
        return push_status(L, -1, "/dev/pts");
    }
    lua_pushinteger(L, ours);
    lua_pushinteger(L, theirs);
    return 2;
}

static int resize(lua_State *L) {
    struct winsize size = {.ws_row = (unsigned short)int_at(L, 2),
                           .ws_col = (unsigned short)int_at(L, 3)};
    return push_status(L, ioctl(int_at(L, 1), TIOCSWINSZ, &size), "resize");
}

/* read(fd) gives bytes, "" when there are none yet, or nil at the end. */
static int read_some(lua_State *L) {
    char bytes[65536];
    ssize_t count = read(int_at(L, 1), bytes, sizeof bytes);
    if (count == 0 || (count < 0 && errno != EAGAIN))
        lua_pushnil(L);
    else
        lua_pushlstring(L, bytes, count < 0 ? 0 : (size_t)count);
    return 1;
}

/* write(fd, text, offset) gives how many bytes were taken, which may be none. */
static int write_some(lua_State *L) {
    size_t length, offset = (size_t)luaL_checkinteger(L, 3);
    const char *text = luaL_checklstring(L, 2, &length);
    luaL_argcheck(L, offset <= length, 3, "past the end");
    ssize_t count = write(int_at(L, 1), text + offset, length - offset);
    return push_integer(L, count < 0 && errno == EAGAIN ? 0 : count, "write");
}

static int duplicate(lua_State *L) {
    return push_integer(L, fcntl(int_at(L, 1), F_DUPFD_CLOEXEC, 3), "dup");
}

static int close_descriptor(lua_State *L) {
    return push_status(L, close(int_at(L, 1)), "close");
}

static int change_mode(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    return push_status(L, chmod(path, (mode_t)int_at(L, 2)), path);
}

static int mode_of(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    struct stat status;
    return push_integer(L, lstat(path, &status) < 0 ? -1 : (int)(status.st_mode & 07777), path);
}

static int make_fifo(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    return push_status(L, mkfifo(path, 0644), path);
}

static int make_unique_directory(lua_State *L) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%sXXXXXX", luaL_checkstring(L, 1));
    if (!mkdtemp(path))
        return push_status(L, -1, path);
    lua_pushstring(L, path);
    return 1;
}

static int real_path(lua_State *L) {
    char path[PATH_MAX];
    if (!realpath(luaL_checkstring(L, 1), path))
        return push_status(L, -1, lua_tostring(L, 1));
    lua_pushstring(L, path);
    return 1;
}

static int set_variable(lua_State *L) {
    const char *name = luaL_checkstring(L, 1), *value = luaL_optstring(L, 2, NULL);
    return push_status(L, value ? setenv(name, value, 1) : unsetenv(name), name);
}

static int free_port(lua_State *L) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return push_status(L, -1, "socket");
    int bound = bind(fd, (struct sockaddr *)&address, size) == 0 &&
                getsockname(fd, (struct sockaddr *)&address, &size) == 0;
    close(fd);
    return push_integer(L, bound ? ntohs(address.sin_port) : -1, "bind");
}

static char last_words[1024];

static void on_watchdog(int number) {
    (void)number;
    _exit(write(STDERR_FILENO, last_words, strlen(last_words)) < 0 ? 2 : 1);
}

/* watchdog(seconds, text) ends the process with that text, even while it spins or blocks in C.
 * Zero seconds disarm it. SIGALRM is the program's own. */
static int watchdog(lua_State *L) {
    static timer_t timer;
    static int made;
    struct itimerspec when = {.it_value = {.tv_sec = int_at(L, 1)}};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMAX - 1};
    if (!made && timer_create(CLOCK_MONOTONIC, &event, &timer) < 0)
        return push_status(L, -1, "timer_create");
    made = 1;
    signal(event.sigev_signo, on_watchdog);
    snprintf(last_words, sizeof last_words, "%s", luaL_optstring(L, 2, ""));
    return push_status(L, timer_settime(timer, 0, &when, NULL), "timer_settime");
}

__attribute__((visibility("default"))) int luaopen_support_system(lua_State *L);

int luaopen_support_system(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"spawn", spawn},
        {"reap", reap},
        {"kill", send_signal},
        {"adopt_orphans", adopt_orphans},
        {"pipe", make_pipe},
        {"terminal", make_terminal},
        {"resize", resize},
        {"read", read_some},
        {"write", write_some},
        {"dup", duplicate},
        {"close", close_descriptor},
        {"chmod", change_mode},
        {"mode", mode_of},
        {"mkfifo", make_fifo},
        {"mkdtemp", make_unique_directory},
        {"realpath", real_path},
        {"setenv", set_variable},
        {"free_port", free_port},
        {"watchdog", watchdog},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    lua_pushboolean(L, dlsym(RTLD_DEFAULT, "__asan_init") != NULL);
    lua_setfield(L, -2, "sanitized");
    return 1;
}
