/* Runs a command, and spoils one of its system calls. Counting calls makes a moment repeatable.
 *
 *   saboteur REPORT fail N DEPTH ERRNO COMMAND...
 *     The Nth call at a depth fails: 0 is the command, 1 the launcher, 2 init and 3 its child.
 *     The program that this child executes is left alone.
 *   saboteur REPORT kill N 0 PATH COMMAND...
 *     The command gets SIGKILL at its Nth call since PATH appeared.
 *   saboteur REPORT cut N 0 PATH COMMAND...
 *     The same, counting only the calls that alter files, and only while PATH exists.
 *
 * With N = 0 it only counts. It ends when every descendant has, with the command's status. */

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEPTHS = 4,
    MOST_TASKS = 256,
    PATIENCE_SECONDS = 30
};

static struct {
    pid_t id;
    long depth;
} tasks[MOST_TASKS];
static int task_count;
static long calls[DEPTHS], nth, aim, error_number;
static const char *mark;
static bool counting, cutting;
static pid_t command, spoiled;
static FILE *report;
static volatile sig_atomic_t late;

static pid_t status_field(pid_t id, const char *name) {
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", id);
    FILE *file = fopen(line, "re");
    pid_t value = 0;
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, name, strlen(name)) == 0)
            value = (pid_t)strtol(line + strlen(name), NULL, 10);
    if (file)
        fclose(file);
    return value;
}

static long depth_of(pid_t id) {
    if (id == command || id <= 1)
        return id == command ? 0 : DEPTHS;
    for (int i = 0; i < task_count; i++)
        if (tasks[i].id == id)
            return tasks[i].depth;
    pid_t leader = status_field(id, "Tgid:");
    long depth = leader != id ? depth_of(leader) : depth_of(status_field(id, "PPid:")) + 1;
    if (task_count < MOST_TASKS) {
        tasks[task_count].id = id;
        tasks[task_count++].depth = depth;
    }
    return depth;
}

/* Leaves out the calls that the kernel does not refuse, and those of libuv's loop, which aborts. */
static bool may_fail(long call) {
    static const long certain[] = {
        SYS_exit,       SYS_exit_group, SYS_rt_sigreturn, SYS_close,          SYS_brk,
        SYS_munmap,     SYS_getpid,     SYS_gettid,       SYS_getuid,         SYS_geteuid,
        SYS_getgid,     SYS_getegid,    SYS_umask,        SYS_futex,          SYS_wait4,
        SYS_waitid,     SYS_epoll_ctl,  SYS_epoll_pwait,  SYS_clock_gettime,  SYS_set_tid_address,
        SYS_rseq,       SYS_getppid,    SYS_clock_getres, SYS_rt_sigprocmask, SYS_set_robust_list,
        SYS_getrandom,
#ifdef SYS_epoll_wait
        SYS_epoll_wait, SYS_arch_prctl,
#endif
    };
    for (size_t i = 0; i < sizeof certain / sizeof *certain; i++)
        if (call == certain[i])
            return false;
    return true;
}

static bool alters(long call) {
    return call == SYS_renameat2 || call == SYS_renameat || call == SYS_unlinkat ||
           call == SYS_mkdirat || call == SYS_write || call == SYS_pwrite64 ||
           call == SYS_utimensat;
}

/* Follows the command through the dynamic loader, whose last call asks for the stack's limit, and
 * through the pipe and the write of libuv's first loop. Neither survives a failure. */
static bool is_past_saving(long call) {
    static enum {
        LOADING,
        LOADED,
        LOOP_MADE,
        PIPE_MADE,
        RUNNING
    } stage;
    bool spared = stage == LOADING || stage == LOOP_MADE || stage == PIPE_MADE;
    static const long ends[] = {SYS_prlimit64, SYS_epoll_create1, SYS_pipe2, SYS_write, -1};
    stage += call == ends[stage];
    return spared;
}

static bool is_event_counter(pid_t id, long fd) {
    char path[64], target[32] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%ld", id, fd);
    return readlink(path, target, sizeof target - 1) > 0 && strstr(target, "[eventfd]");
}

/* On entry it has the kernel skip the call, and on exit it sets the result. */
static void spoil(pid_t id, bool entering) {
    struct user_regs_struct registers;
    struct iovec all = {&registers, sizeof registers};
    ptrace(PTRACE_GETREGSET, id, NT_PRSTATUS, &all);
#ifdef __aarch64__
    int none = -1;
    if (entering)
        ptrace(PTRACE_SETREGSET, id, NT_ARM_SYSTEM_CALL, &(struct iovec){&none, sizeof none});
    else
        registers.regs[0] = (unsigned long long)-error_number;
#else
    if (entering)
        registers.orig_rax = ~0ULL;
    else
        registers.rax = (unsigned long long)-error_number;
#endif
    ptrace(PTRACE_SETREGSET, id, NT_PRSTATUS, &all);
}

static void on_call(pid_t id) {
    struct __ptrace_syscall_info info;
    if (id == spoiled) {
        spoil(id, false);
        spoiled = 0;
    }
    if (ptrace(PTRACE_GET_SYSCALL_INFO, id, sizeof info, &info) <= 0 ||
        info.op != PTRACE_SYSCALL_INFO_ENTRY)
        return;
    long call = (long)info.entry.nr, depth = depth_of(id);
    counting = cutting ? alters(call) && access(mark, F_OK) == 0
                       : counting || (mark && access(mark, F_OK) == 0);
    if (!counting || depth >= DEPTHS || (!mark && depth == 0 && is_past_saving(call)) ||
        !may_fail(call) ||
        ((call == SYS_read || call == SYS_write) && is_event_counter(id, (long)info.entry.args[0])))
        return;
    if (++calls[depth] != nth || depth != aim)
        return;
    fprintf(report, "hit %ld\n", call);
    if (mark)
        kill(command, SIGKILL);
    else
        spoil(spoiled = id, true);
}

static void on_stop(pid_t id, int status) {
    int event = status >> 16, number = WSTOPSIG(status);
    if (event == PTRACE_EVENT_EXEC && depth_of(id) >= DEPTHS - 1) {
        ptrace(PTRACE_DETACH, id, 0, 0);
        return;
    }
    if (event == PTRACE_EVENT_EXEC && id == command)
        counting = !mark;
    bool is_call = number == (SIGTRAP | 0x80);
    if (is_call)
        on_call(id);
    else if (!event && (number == SIGSEGV || number == SIGABRT || number == SIGBUS))
        fprintf(report, "wrong: signal %d at depth %ld\n", number, depth_of(id));
    ptrace(PTRACE_SYSCALL, id, 0, is_call || event ? 0 : number);
}

/* Orphans become children in turn, so repeating this ends the whole tree. */
static void end_children(void) {
    DIR *listing = opendir("/proc");
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0 && status_field(id, "PPid:") == getpid()) {
            fprintf(report, "wrong: %s\n", id == command ? "it hung" : "a process stayed");
            kill(id, SIGKILL);
        }
    }
    if (listing)
        closedir(listing);
}

static void on_alarm(int number) {
    late = number;
    alarm(1);
}

static bool start(char **argv) {
    command = fork();
    if (command == 0) {
        raise(SIGSTOP);
        execv(argv[0], argv);
        _exit(127);
    }
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC |
                   PTRACE_O_EXITKILL | (mark ? 0 : PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK);
    if (command < 0 || waitpid(command, NULL, WUNTRACED) < 0)
        return false;
    bool seized = ptrace(PTRACE_SEIZE, command, 0, options) == 0;
    return kill(command, seized ? SIGCONT : SIGKILL) == 0 && seized;
}

int main(int argc, char **argv) {
    report = argc > 6 ? fopen(argv[1], "we") : NULL;
    if (!report)
        return 2;
    cutting = strcmp(argv[2], "cut") == 0;
    mark = cutting || strcmp(argv[2], "kill") == 0 ? argv[5] : NULL;
    nth = strtol(argv[3], NULL, 10);
    aim = strtol(argv[4], NULL, 10);
    error_number = strtol(argv[5], NULL, 10);
    if (prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) < 0 || !start(argv + 6))
        fprintf(report, "wrong: cannot trace: %s\n", strerror(errno));
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    alarm(PATIENCE_SECONDS);
    int code = 2, status;
    for (pid_t id; (id = waitpid(-1, &status, __WALL)) > 0 || errno == EINTR;) {
        if (late)
            end_children();
        if (id > 0 && WIFSTOPPED(status))
            on_stop(id, status);
        else if (id == command)
            code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    for (int depth = 0; depth < DEPTHS; depth++)
        fprintf(report, "calls %d %ld\n", depth, calls[depth]);
    return fclose(report) == 0 ? code : 2;
}
