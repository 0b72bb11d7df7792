/* Times whole processes in turn, so that a drift in the machine's speed falls on all alike.
 *
 * usage: timer ROUNDS (DIRECTORY STDIN WORD_COUNT WORD...)...
 * Each run prints a line: the command's index, nanoseconds, peak KiB and the wait status. */

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_COMMANDS = 16
};

typedef struct command {
    posix_spawn_file_actions_t actions;
    char **argv;
} command;

static long long now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* Returns the count of commands, or -1. Each argv ends where the next DIRECTORY stood. */
static int parse(char **words, int left, command *commands) {
    int count = 0;
    while (left > 0) {
        int length = left > 3 ? atoi(words[2]) : 0;
        if (count == MAX_COMMANDS || length < 1 || length > left - 3)
            return -1;
        command *next = &commands[count++];
        posix_spawn_file_actions_init(&next->actions);
        posix_spawn_file_actions_addchdir_np(&next->actions, words[0]);
        posix_spawn_file_actions_addopen(&next->actions, STDIN_FILENO, words[1], O_RDONLY, 0);
        posix_spawn_file_actions_addopen(&next->actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
        words[0] = NULL;
        next->argv = words + 3;
        words += 3 + length;
        left -= 3 + length;
    }
    return count;
}

static int run(const command *what, int index) {
    pid_t pid;
    int status;
    struct rusage usage;
    long long started = now_ns();
    int failure = posix_spawn(&pid, what->argv[0], &what->actions, NULL, what->argv, environ);
    if (failure || wait4(pid, &status, 0, &usage) < 0) {
        fprintf(stderr, "cannot run %s: %s\n", what->argv[0], strerror(failure));
        return -1;
    }
    printf("%d %lld %ld %d\n", index + 1, now_ns() - started, usage.ru_maxrss, status);
    return 0;
}

int main(int argc, char **argv) {
    command commands[MAX_COMMANDS];
    int count = argc > 2 ? parse(argv + 2, argc - 2, commands) : -1;
    if (count < 0) {
        fputs("usage: timer ROUNDS (DIRECTORY STDIN WORD_COUNT WORD...)...\n", stderr);
        return 2;
    }
    for (int round = atoi(argv[1]); round > 0; round--)
        for (int index = 0; index < count; index++)
            if (run(&commands[index], index) < 0)
                return 1;
    return 0;
}
