/* An embedder that times its own steps.
 *
 *     embedder idle
 *     embedder spawn MIB          the median seconds of a job, with that much heap touched
 *     embedder frames JSON [MODS] percentiles of 3,000 steps, while such jobs run one after another
 */

#include <cordon.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static cordon_host *host;
static int finished;
static bool ready;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int compare(const void *left, const void *right) {
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

static void fail(void *user, const char *json, size_t length) {
    (void)user;
    fprintf(stderr, "%.*s\n", (int)(length < 2000 ? length : 2000), json);
    exit(1);
}

static void done(void *user, const char *json, size_t length) {
    if (cordon_exit_status(host) != 0)
        fail(user, json, length);
    finished++;
}

static void watch(void *user, const char *kind, const char *json, size_t length) {
    ready = ready || strcmp(kind, "ready") == 0;
    if (strstr(json, "\"kind\":\"failed\"") || strstr(json, "\"kind\":\"stopped\""))
        fail(user, json, length);
}

static void run_job(void) {
    cordon_start(host, "run", "{\"argv\":[\"true\"]}", done, NULL);
    while (cordon_step(host, 1000) > 0)
        poll(&(struct pollfd){cordon_descriptor(host), POLLIN, 0}, 1, cordon_timeout(host));
}

static void idle(void) {
    const int steps = 200000;
    run_job();
    double began = now();
    for (int i = 0; i < steps; i++)
        cordon_step(host, 1000);
    printf("%g\n", (now() - began) / steps);
}

static void spawn(size_t bytes) {
    enum {
        JOBS = 101
    };
    char *heap = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (heap == MAP_FAILED)
        exit(1);
    madvise(heap, bytes, MADV_NOHUGEPAGE);
    memset(heap, 1, bytes);
    double times[JOBS];
    for (int i = 0; i < JOBS; i++) {
        double began = now();
        run_job();
        times[i] = now() - began;
    }
    qsort(times, JOBS, sizeof *times, compare);
    printf("%g\n", times[JOBS / 2]);
}

static void frames(const char *job, const char *options) {
    enum {
        STEPS = 3000
    };
    static double times[STEPS];
    cordon_job mods = options ? cordon_load_mods(host, options, fail, NULL) : 0, running = 0;
    cordon_watch(host, mods, watch, NULL);
    for (; mods && !ready; usleep(100))
        cordon_step(host, 1000);
    for (int i = 0; i < STEPS; i++, usleep(2000)) {
        if (!cordon_is_pending(host, running))
            running = cordon_start(host, "run", job, done, NULL);
        if (i % 6 == 0)
            cordon_emit(host, mods, "frame", "1");
        double began = now();
        cordon_step(host, 1000);
        times[i] = now() - began;
    }
    qsort(times, STEPS, sizeof *times, compare);
    printf("%g %g %g %d\n", times[STEPS * 99 / 100], times[STEPS - 1], times[STEPS / 2], finished);
}

int main(int argc, char **argv) {
    host = cordon_open(NULL);
    if (!host || argc < 2)
        return 1;
    if (argc == 2)
        idle();
    else if (strcmp(argv[1], "spawn") == 0)
        spawn((size_t)atoi(argv[2]) << 20);
    else
        frames(argv[2], argv[3]);
    cordon_close(host);
    return 0;
}
