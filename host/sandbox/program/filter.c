/* Picks a compiled filter and hands it to the kernel. */

#include "sandbox/program/filter.h"

#include "base/io.h"
#include "sandbox/channel.h"
#include "sandbox/program/fail.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "filters.inc"

#define PROGRAM(instructions)                                                                      \
    { CD_COUNT(instructions), (struct sock_filter *)(instructions) }

static void load(const struct sock_fprog *program) {
    must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program, 0, 0), "load the system-call filter");
}

void filter_load(int kind) {
    static const struct sock_fprog programs[2][2] = {
        {PROGRAM(filter_plain), PROGRAM(filter_namespaces)},
        {PROGRAM(filter_debug), PROGRAM(filter_debug_namespaces)},
    };
    load(&programs[(kind & CD_KIND_ALLOW_DEBUG) != 0][(kind & CD_KIND_ALLOW_NAMESPACES) != 0]);
}

void filter_forbid_setuid(void) {
    static const struct sock_fprog program = PROGRAM(filter_no_setuid);
    load(&program);
}
