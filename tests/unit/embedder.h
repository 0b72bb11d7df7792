/* What the tests of the C API share: a host in a scratch directory, and a record of callbacks. */

#ifndef EMBEDDER_H
#define EMBEDDER_H

#include "base/buffer.h"

#include <cordon.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

typedef struct record {
    cordon_host *host;
    cd_buffer text; /* each event as "kind:data\n", then the result */
    int ends, status;
} record;

static char scratch[PATH_MAX], checkout[PATH_MAX], private_dir[PATH_MAX + 32];
static cordon_host *host;
static cordon_desc desc;
static record logged, records[64];
static size_t record_count;
static _Thread_local bool stepping;

static inline void note(record *self, const char *text, size_t length) {
    assert_true(stepping);
    assert_int_equal(0, text[length]);
    assert_true(cd_buffer_append(&self->text, text, length + 1));
    self->text.length--;
}

static inline void on_log(void *user, const char *line, size_t length) {
    note(user, line, length);
    note(user, "\n", 1);
}

static inline void on_event(void *user, const char *kind, const char *data, size_t length) {
    note(user, kind, strlen(kind));
    note(user, ":", 1);
    on_log(user, data, length);
}

static inline void on_done(void *user, const char *json, size_t length) {
    record *self = user;
    note(self, json, length);
    self->status = cordon_exit_status(self->host);
    self->ends++;
}

static inline record *new_record(cordon_host *owner) {
    assert_true(record_count < sizeof records / sizeof *records);
    records[record_count].host = owner;
    return &records[record_count++];
}

static inline const char *text_of(const record *self) {
    return self->text.data ? self->text.data : "";
}

#define assert_has(self, part)                                                                     \
    if (!strstr(text_of(self), part))                                                              \
    fail_msg("no %s in: %.2000s", part, text_of(self))

/* Sleeps as an embedder should, so a wake-up that is lost fails the test. */
static inline int turn(cordon_host *owner) {
    int timeout = cordon_timeout(owner);
    struct pollfd ready = {cordon_descriptor(owner), POLLIN, 0};
    if (poll(&ready, 1, timeout < 0 ? 60000 : timeout) == 0 && timeout < 0)
        fail_msg("%s", "nothing woke the host");
    stepping = true;
    int jobs = cordon_step(owner, 1000);
    stepping = false;
    return jobs;
}

static inline record *finish(record *self) {
    while (!self->ends)
        turn(self->host);
    assert_int_equal(1, self->ends);
    return self;
}

static inline void wait_for(record *self, const char *part) {
    while (!strstr(text_of(self), part) && !self->ends)
        turn(self->host);
    assert_has(self, part);
}

static inline record *run_on(cordon_host *owner, const char *recipe, const char *json) {
    record *self = new_record(owner);
    assert_true(cordon_start(owner, recipe, json, on_done, self));
    return finish(self);
}

static inline record *run(const char *recipe, const char *json) {
    return run_on(host, recipe, json);
}

/* JSON with ' for ", formatted. It lasts until the next call. */
__attribute__((format(printf, 1, 2))) static inline const char *quoted(const char *format, ...) {
    static char text[3 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *at = text; (at = strchr(at, '\'')) != NULL;)
        *at = '"';
    return text;
}

static inline void put(const char *path, const char *text) {
    char parent[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash + 1, '/')) != NULL;) {
        snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path);
        mkdir(parent, 0755);
    }
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

/* Makes the recipe "own", with `body` as its function. */
static inline void put_recipe(const char *body) {
    put("recipes/own.lua", quoted("local cordon = require 'cordon' return cordon.recipe { "
                                  "summary = 'x', run = function() %s end }",
                                  body));
}

static inline int set_up(void **state) {
    (void)state;
    char program[PATH_MAX];
    assert_non_null(realpath("/proc/self/exe", program));
    *strrchr(program, '/') = '\0';
    snprintf(private_dir, sizeof private_dir, "%s/../lib/cordon", program);
    snprintf(scratch, sizeof scratch, "%s/embed-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    assert_true(getcwd(checkout, sizeof checkout) && mkdtemp(scratch) && chdir(scratch) == 0);
    assert_int_equal(0, chmod(".", 0755));
    setenv("TMPDIR", scratch, 1);
    desc = (cordon_desc){.size = sizeof desc, .log = on_log, .log_user = &logged};
    desc.state = "state";
    desc.recipe_path = "absent:recipes";
    desc.plugin_path = "plugins";
    desc.private_dir = private_dir;
    logged.host = host = cordon_open(&desc);
    return host ? 0 : -1;
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static inline int tear_down(void **state) {
    (void)state;
    stepping = false;
    cordon_close(host);
    cd_buffer_free(&logged.text);
    while (record_count > 0)
        cd_buffer_free(&records[--record_count].text);
    memset(records, 0, sizeof records);
    int failed = chdir(checkout) || nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    *strrchr(scratch, '/') = '\0';
    return failed || setenv("TMPDIR", scratch, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

#endif
