/* An embedder whose allocator refuses: miser PRIVATE_DIR FIRST COUNT RECIPE JSON
 *
 * It opens a host, runs one job and closes the host, while COUNT allocations in a row fail, from
 * the FIRST. It prints the job's result, and then on stderr the allocations made and what is left.
 */

#include <cordon.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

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
    for (int fd = 0; fd < 256; fd++)
        open += fcntl(fd, F_GETFD) >= 0;
    return open;
}

static void on_done(void *user, const char *json, size_t length) {
    (void)user, (void)length;
    puts(json);
}

static void run(cordon_host *host, const char *recipe, const char *json) {
    if (!cordon_start(host, recipe, json, on_done, NULL))
        puts("{\"error\":{\"code\":\"not_started\",\"message\":\"no memory\"}}");
    while (cordon_step(host, 1000000) > 0)
        poll(&(struct pollfd){cordon_descriptor(host), POLLIN, 0}, 1, cordon_timeout(host));
}

int main(int argc, char **argv) {
    if (argc != 6)
        return 2;
    cordon_desc desc = {.size = sizeof desc, .private_dir = argv[1]};
    /* libuv keeps a pipe for the whole process, from its first loop on. */
    cordon_close(cordon_open(&desc));
    int before = descriptors();
    first = strtol(argv[2], NULL, 10);
    count = strtol(argv[3], NULL, 10);
    desc.allocate = allocate;
    cordon_host *host = cordon_open(&desc);
    long opened = asked;
    if (host)
        run(host, argv[4], argv[5]);
    else
        printf("{\"error\":{\"code\":\"not_opened\",\"message\":\"%s\"}}\n",
               errno == ENOMEM ? "no memory" : "another errno");
    cordon_close(host);
    fprintf(stderr, "opened %ld asked %ld; blocks %ld descriptors %d children %d\n", opened,
            (long)asked, (long)blocks, descriptors() - before, waitpid(-1, NULL, WNOHANG) >= 0);
    return 0;
}
