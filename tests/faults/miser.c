/* An embedder whose allocator refuses: miser PRIVATE_DIR RECIPE JSON COUNT FIRST...
 *
 * For each FIRST it opens a host, runs one job and closes the host, while COUNT allocations in a
 * row fail from that one on. If the host outlives a job that failed, it runs the job again. Each
 * case is one line: {"results":[...],"opened":N,"asked":N,"left":{...}}. */

#include <cordon.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_SECONDS = 25 /* for one case; then SIGALRM ends the process */
};

static atomic_long asked, blocks;
static long first, count;

static void *allocate(void *user, void *block, size_t size) {
    (void)user;
    if (size == 0) {
        blocks -= block != NULL;
        free(block);
        return NULL;
    }
    long number = ++asked;
    if (number >= first && number - first < count)
        return NULL;
    blocks += block == NULL;
    return realloc(block, size);
}

static int descriptors(void) {
    int open = 0;
    for (int fd = 0; fd < 64; fd++)
        open += fcntl(fd, F_GETFD) >= 0;
    return open;
}

typedef struct job {
    cordon_host *host;
    int status;
} job;

static void on_done(void *user, const char *json, size_t length) {
    job *self = user;
    self->status = cordon_exit_status(self->host);
    fwrite(json, 1, length, stdout);
}

static void print_error(const char *code, const char *message) {
    printf("{\"error\":{\"code\":\"%s\",\"message\":\"%s\"}}", code, message);
}

static bool succeeds(cordon_host *host, const char *recipe, const char *json) {
    job self = {host, -1};
    if (!cordon_start(host, recipe, json, on_done, &self))
        print_error("not_started", "no memory");
    while (cordon_step(host, 1000000) > 0)
        poll(&(struct pollfd){cordon_descriptor(host), POLLIN, 0}, 1, cordon_timeout(host));
    return self.status == 0;
}

static void try_case(const cordon_desc *desc, const char *recipe, const char *json) {
    int before = descriptors();
    asked = blocks = 0;
    fputs("{\"results\":[", stdout);
    cordon_host *host = cordon_open(desc);
    long opened = asked;
    if (!host) {
        print_error("not_opened", errno == ENOMEM ? "no memory" : "another errno");
    } else if (!succeeds(host, recipe, json)) {
        putchar(',');
        succeeds(host, recipe, json);
    }
    cordon_close(host);
    printf("],\"opened\":%ld,\"asked\":%ld,", opened, (long)asked);
    printf("\"left\":{\"blocks\":%ld,\"descriptors\":%d,\"children\":%d}}\n", (long)blocks,
           descriptors() - before, waitpid(-1, NULL, WNOHANG) >= 0);
    fflush(stdout);
}

int main(int argc, char **argv) {
    if (argc < 6)
        return 2;
    cordon_desc desc = {.size = sizeof desc, .private_dir = argv[1]};
    /* libuv keeps a pipe for the whole process, from its first loop on. */
    cordon_close(cordon_open(&desc));
    desc.allocate = allocate;
    count = strtol(argv[4], NULL, 10);
    for (int i = 5; i < argc; i++) {
        first = strtol(argv[i], NULL, 10);
        alarm(MOST_SECONDS);
        try_case(&desc, argv[2], argv[3]);
    }
    return 0;
}
