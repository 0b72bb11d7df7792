/* Picks a compiled filter and hands it to the kernel. */

#include "sandbox/program/filter.h"

#include "sandbox/channel.h"
#include "sandbox/program/fail.h"
#include "sandbox/program/landlock.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "filters.inc"

static long load(unsigned variant, unsigned flags) {
    struct sock_fprog program = {filters[variant].length,
                                 (struct sock_filter *)instructions + filters[variant].start};
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

static unsigned variant_of(int kind, int landlock_abi) {
    unsigned variant = (kind & CD_KIND_ALLOW_DEBUG ? FILTER_DEBUG : 0) |
                       (kind & CD_KIND_WATCHED ? FILTER_WATCHED : 0);
    if (!(kind & CD_KIND_LANDLOCK))
        return variant | (kind & CD_KIND_ALLOW_NAMESPACES ? FILTER_NAMESPACES : 0);
    return variant | FILTER_MEDIATED | (kind & CD_KIND_HOST_NETWORK ? FILTER_INTERNET : 0) |
           (landlock_abi >= LANDLOCK_ABI_SCOPES ? FILTER_SIGNALS : 0) |
           (landlock_abi >= LANDLOCK_ABI_CONNECT ? FILTER_UNIX : 0);
}

int filter_load(int kind, int landlock_abi) {
    unsigned variant = variant_of(kind, landlock_abi);
    if (!(variant & (FILTER_MEDIATED | FILTER_WATCHED))) {
        must(load(variant, 0), "load the system-call filter");
        return -1;
    }
    /* SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, since Linux 5.19: fewer calls end with EINTR. */
    const unsigned patient = 1 << 5;
    long listener = load(variant, SECCOMP_FILTER_FLAG_NEW_LISTENER | patient);
    if (listener < 0 && errno == EINVAL)
        listener = load(variant, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    return must(listener, "load the system-call filter");
}

void filter_forbid_setuid(void) {
    must(load(FILTER_NO_SETUID, 0), "load the filter against setuid files");
}

void filter_shield_init(void) {
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges");
    must(load(FILTER_SHIELD_INIT, 0), "load the filter that shields init");
}
