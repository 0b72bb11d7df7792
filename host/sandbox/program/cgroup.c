/* Uses a delegated cgroup of either version. */

#include "sandbox/program/cgroup.h"

#include "base/io.h"
#include "sandbox/program/fail.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

void cgroup_open(sandbox *self) {
    const char *path = plan_text(&self->plan, "cgroup");
    if (path)
        self->cgroup_parent =
            must(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC), "open the cgroup %s", path);
}

static int set(const sandbox *self, const char *file, int64_t value) {
    char text[32];
    snprintf(text, sizeof text, "%" PRId64, value);
    return cd_write_text(self->cgroup, file, text);
}

/* A kernel that does not account for swap lacks the files for it. */
static int set_if_present(const sandbox *self, const char *file, int64_t value) {
    return set(self, file, value) < 0 && errno != ENOENT ? -1 : 0;
}

static int set_limit(const sandbox *self, int64_t bytes) {
    if (set(self, "memory.max", bytes) == 0)
        return set_if_present(self, "memory.swap.max", 0) | set(self, "memory.oom.group", 1);
    if (errno != ENOENT || set(self, "memory.limit_in_bytes", bytes) < 0)
        return -1;
    return set_if_present(self, "memory.memsw.limit_in_bytes", bytes);
}

void cgroup_enter(sandbox *self) {
    if (self->cgroup_parent < 0)
        return;
    const char *path = plan_text(&self->plan, "cgroup");
    uint64_t random = 0;
    must(getrandom(&random, sizeof random, 0), "name a cgroup");
    snprintf(self->cgroup_name, sizeof self->cgroup_name, "cordon-%016" PRIx64, random);
    must(mkdirat(self->cgroup_parent, self->cgroup_name, 0700), "make a cgroup in %s", path);
    self->cgroup = openat(self->cgroup_parent, self->cgroup_name, O_PATH | O_CLOEXEC);
    if (self->cgroup < 0 || set_limit(self, plan_number(&self->plan, "memory")) < 0 ||
        set(self, "cgroup.procs", self->command) < 0) {
        int number = errno;
        cgroup_remove(self);
        fail("sandbox_failed", "cannot limit memory in the cgroup %s: %s", path,
             number == ENOENT ? "its cgroup.subtree_control lacks `memory`" : strerror(number));
    }
}

bool cgroup_ran_out(const sandbox *self) {
    static const char field[] = "\noom_kill ";
    char text[512];
    if (self->cgroup < 0 ||
        (cd_read_text(self->cgroup, "memory.events", text, sizeof text) < 0 &&
         cd_read_text(self->cgroup, "memory.oom_control", text, sizeof text) < 0))
        return false;
    const char *at = strstr(text, field);
    return at && strtol(at + sizeof field - 1, NULL, 10) > 0;
}

void cgroup_remove(sandbox *self) {
    if (self->cgroup_name[0])
        unlinkat(self->cgroup_parent, self->cgroup_name, AT_REMOVEDIR);
    self->cgroup_name[0] = '\0';
    cd_close(&self->cgroup);
}
