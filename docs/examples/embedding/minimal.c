/* Runs `make` in ./assets, in a sandbox, from a loop that never waits for it. */

#include <cordon.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

static cordon_host *host;
static int status = 1;

static void watch(void *user, const char *kind, const char *data, size_t length) {
    if (strcmp(kind, "stdout") == 0 || strcmp(kind, "stderr") == 0)
        fwrite(data, 1, length, (FILE *)user);
}

static void done(void *user, const char *json, size_t length) {
    fprintf((FILE *)user, "%.*s\n", (int)length, json);
    status = cordon_exit_status(host);
}

int main(void) {
    host = cordon_open(NULL);
    if (!host) {
        perror("cordon_open");
        return 1;
    }
    const char *input = "{\"argv\":[\"make\"],\"workspace\":\"assets\",\"commit\":true}";
    cordon_job job = cordon_start(host, "run", input, done, stdout);
    cordon_watch(host, job, watch, stderr);

    while (cordon_step(host, 1000) > 0) {
        /* A game would draw a frame here. This program sleeps until cordon has work. */
        struct pollfd ready = {cordon_descriptor(host), POLLIN, 0};
        poll(&ready, 1, cordon_timeout(host));
    }
    cordon_close(host);
    return status;
}
