/* Compiles the sandbox's system-call filters into C arrays, so that no start pays for it. */

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* Numbers above 423 are the same on every architecture; these are newer than some libseccomps. */
enum {
    CALL_FCHMODAT2 = 452,
    CALL_STATMOUNT = 457,
    CALL_LISTMOUNT = 458,
    LAST_REVIEWED_CALL = 462, /* mseal. Later ones answer ENOSYS, as on an older kernel. */
};

/* An `int` argument. The kernel ignores the upper half of its register, so the filter must too. */
#define INT_IS(position, value) SCMP_CMP(position, SCMP_CMP_MASKED_EQ, UINT32_MAX, value)
#define HAS_BITS(position, bits) SCMP_CMP(position, SCMP_CMP_MASKED_EQ, bits, bits)

/* The calls that need a capability in the host's user namespace fail without a filter, and each
 * rule makes every start slower. These are open to anyone, or to a nested namespace. */
static const char *const always_denied[] = {
    "mount",
    "umount2",
    "pivot_root",
    "open_tree",
    "move_mount",
    "fsopen",
    "fsconfig",
    "fsmount",
    "fspick",
    "mount_setattr",
    "io_uring_setup",
    "io_uring_enter",
    "io_uring_register",
    "bpf",
    "perf_event_open",
    "userfaultfd",
    "keyctl",
    "add_key",
    "request_key",
    "open_by_handle_at",
    "syslog",
    "quotactl",
    "quotactl_fd",
    "modify_ldt",
    "fanotify_init",
    "uselib",
    NULL,
};
static const char *const for_debuggers[] = {
    "ptrace", "process_vm_readv", "process_vm_writev", "pidfd_getfd", "kcmp", NULL,
};
static const char *const for_namespaces[] = {"setns", NULL};
static const char *const extended_attributes[] = {"setxattr", "lsetxattr", "fsetxattr", NULL};
/* Their arguments lie in memory, out of a filter's sight. C libraries fall back on ENOSYS. */
static const char *const unreadable_clone[] = {"clone3", NULL};
static const char *const unreadable_open[] = {"openat2", NULL};
/* Its pages are locked, and no counter of a process shows them. */
static const char *const uncounted[] = {"memfd_secret", NULL};

static void check(int status, const char *subject) {
    if (status < 0) {
        fprintf(stderr, "filters: libseccomp refused %s (%d)\n", subject, status);
        exit(1);
    }
}

/* A call that this architecture lacks has a negative number, which libseccomp passes over. */
static int number_of(const char *name) {
    int number = seccomp_syscall_resolve_name(name);
    check(number == __NR_SCMP_ERROR ? -1 : 0, name);
    return number;
}

static void deny_all(scmp_filter_ctx filter, int error, const char *const *names) {
    for (; *names; names++)
        check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(error), number_of(*names), 0), *names);
}

static void deny_if(scmp_filter_ctx filter, int error, int call, struct scmp_arg_cmp condition) {
    check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(error), call, 1, condition), "a condition");
}

/* Leaves Unix, IP and the routing table. vsock, for one, ignores network namespaces. */
static void deny_rare_sockets(scmp_filter_ctx filter) {
    int call = number_of("socket");
    for (unsigned family = AF_INET + 1; family < AF_NETLINK; family++)
        if (family != AF_INET6)
            deny_if(filter, EAFNOSUPPORT, call, INT_IS(0, family));
    deny_if(filter, EAFNOSUPPORT, call, SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
    check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPROTONOSUPPORT), call, 2, INT_IS(0, AF_NETLINK),
                           SCMP_A2(SCMP_CMP_NE, NETLINK_ROUTE)),
          "netlink");
    deny_if(filter, EAFNOSUPPORT, number_of("socketpair"), SCMP_A0(SCMP_CMP_NE, AF_UNIX));
}

/* Without capabilities, every other kind of namespace needs a new user namespace first. */
static void deny_namespaces(scmp_filter_ctx filter) {
    deny_all(filter, EPERM, for_namespaces);
    deny_if(filter, EPERM, number_of("unshare"), HAS_BITS(0, CLONE_NEWUSER));
    deny_if(filter, EPERM, number_of("clone"), HAS_BITS(0, CLONE_NEWUSER));
}

static scmp_filter_ctx new_filter(void) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    check(filter ? 0 : -1, "a new filter");
    check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), "an action");
    /* A binary tree: on loading, the kernel runs the filter once for each system call. */
    check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), "the optimisation");
    return filter;
}

static scmp_filter_ctx main_filter(bool debug, bool namespaces) {
    scmp_filter_ctx filter = new_filter();
    deny_all(filter, EPERM, always_denied);
    deny_all(filter, ENOSYS, unreadable_clone);
    deny_all(filter, ENOSYS, uncounted);
    check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), CALL_STATMOUNT, 0), "statmount");
    check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), CALL_LISTMOUNT, 0), "listmount");
    deny_if(filter, EPERM, number_of("ioctl"), INT_IS(1, TIOCSTI));
    deny_if(filter, EPERM, number_of("ioctl"), INT_IS(1, TIOCLINUX));
    /* Init has the command's user, and its limits must stay fit for watching. */
    deny_if(filter, EPERM, number_of("prlimit64"), INT_IS(0, 1));
    deny_rare_sockets(filter);
    if (!debug)
        deny_all(filter, EPERM, for_debuggers);
    if (!namespaces)
        deny_namespaces(filter);
    return filter;
}

static scmp_filter_ctx no_setuid_filter(void) {
    const struct {
        int call;
        unsigned mode;
    } calls[] = {
        {number_of("chmod"), 1},  {number_of("fchmod"), 1}, {number_of("fchmodat"), 2},
        {CALL_FCHMODAT2, 2},      {number_of("creat"), 1},  {number_of("open"), 2},
        {number_of("openat"), 3}, {number_of("mknod"), 1},  {number_of("mknodat"), 2},
    };
    scmp_filter_ctx filter = new_filter();
    for (size_t i = 0; i < CD_COUNT(calls); i++) {
        deny_if(filter, EPERM, calls[i].call, HAS_BITS(calls[i].mode, S_ISUID));
        deny_if(filter, EPERM, calls[i].call, HAS_BITS(calls[i].mode, S_ISGID));
    }
    deny_all(filter, ENOSYS, unreadable_open);
    deny_all(filter, EOPNOTSUPP, extended_attributes); /* they hold file capabilities */
    return filter;
}

static void print_instruction(FILE *out, struct sock_filter step) {
    fprintf(out, "    {0x%x, %u, %u, 0x%x},\n", step.code, step.jt, step.jf, step.k);
}

static void print_filter(FILE *out, const char *name, scmp_filter_ctx filter) {
    /* libseccomp has no ranges. Whatever the architecture, this only refuses; x32 is among it. */
    const struct sock_filter newer_calls[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, LAST_REVIEWED_CALL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
    };
    FILE *compiled = tmpfile();
    check(compiled ? seccomp_export_bpf(filter, fileno(compiled)) : -1, name);
    rewind(compiled);
    fprintf(out, "static const struct sock_filter filter_%s[] = {\n", name);
    for (size_t i = 0; i < CD_COUNT(newer_calls); i++)
        print_instruction(out, newer_calls[i]);
    for (struct sock_filter step; fread(&step, sizeof step, 1, compiled) == 1;)
        print_instruction(out, step);
    fputs("};\n", out);
    fclose(compiled);
    seccomp_release(filter);
}

int main(int argc, char **argv) {
    FILE *out = argc == 2 ? fopen(argv[1], "we") : NULL;
    if (!out)
        return 2;
    /* The filters are for the kernel that runs cordon, not for the one that builds it. */
    check(seccomp_api_set(3), "the API level");
    print_filter(out, "plain", main_filter(false, false));
    print_filter(out, "debug", main_filter(true, false));
    print_filter(out, "namespaces", main_filter(false, true));
    print_filter(out, "debug_namespaces", main_filter(true, true));
    print_filter(out, "no_setuid", no_setuid_filter());
    return fclose(out) != 0;
}
