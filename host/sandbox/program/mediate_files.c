/* Changes a file's mode, owner, times or length for the command, if it may write there.
 *
 * Init opens the file, sees where it lies and changes that descriptor. The kernel is never told to
 * carry on, since by then the path could mean another file. */

#include "base/io.h"
#include "sandbox/program/kernel.h"
#include "sandbox/program/mediate.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/time.h>

typedef enum change {
    MODE,
    OWNER,
    LENGTH,
    NANOSECONDS,
    MICROSECONDS,
    SECONDS
} change;

enum {
    ABSENT = -1,
    CALL_FCHMODAT2 = 452
};

/* Which argument holds what. */
typedef struct signature {
    int call;
    change what;
    int descriptor, path, value, flags;
    bool of_link;
} signature;

static const signature signatures[] = {
    {SYS_fchmod, MODE, 0, ABSENT, 1, ABSENT, false},
    {SYS_fchmodat, MODE, 0, 1, 2, ABSENT, false},
    {CALL_FCHMODAT2, MODE, 0, 1, 2, 3, false},
    {SYS_fchown, OWNER, 0, ABSENT, 1, ABSENT, false},
    {SYS_fchownat, OWNER, 0, 1, 2, 4, false},
    {SYS_truncate, LENGTH, ABSENT, 0, 1, ABSENT, false},
    {SYS_utimensat, NANOSECONDS, 0, 1, 2, 3, false},
#ifdef SYS_chmod
    {SYS_chmod, MODE, ABSENT, 0, 1, ABSENT, false},
    {SYS_chown, OWNER, ABSENT, 0, 1, ABSENT, false},
    {SYS_lchown, OWNER, ABSENT, 0, 1, ABSENT, true},
    {SYS_utime, SECONDS, ABSENT, 0, 1, ABSENT, false},
    {SYS_utimes, MICROSECONDS, ABSENT, 0, 1, ABSENT, false},
    {SYS_futimesat, MICROSECONDS, 0, 1, 2, ABSENT, false},
#endif
};

/* Returns how many bytes there were before the first page that is not mapped. */
static ssize_t peek(int process, uint64_t address, void *bytes, size_t length) {
    CD_AUTO_CLOSE int memory = openat(process, "mem", O_RDONLY | O_CLOEXEC);
    return memory < 0 ? -1 : pread(memory, bytes, length, (off_t)address);
}

static int open_descriptor(int process, int fd) {
    char name[32];
    snprintf(name, sizeof name, fd == AT_FDCWD ? "cwd" : "fd/%d", fd);
    int opened = openat(process, name, O_PATH | O_CLOEXEC);
    return opened < 0 ? (errno == ENOENT ? -EBADF : -EPERM) : opened;
}

static int open_path(int process, int fd, const char *path, int flags) {
    static const char own[] = "/proc/self/fd/"; /* how the C library changes an O_PATH descriptor */
    const char *number = path + strlen(own);
    if (strncmp(path, own, strlen(own)) == 0 && *number && !number[strspn(number, "0123456789")])
        return open_descriptor(process, (int)strtol(number, NULL, 10));
    if (!*path && (flags & AT_EMPTY_PATH))
        return open_descriptor(process, fd);
    CD_AUTO_CLOSE int base = open_descriptor(process, *path == '/' ? AT_FDCWD : fd);
    if (base < 0)
        return base;
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC | (flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0),
        .resolve = RESOLVE_NO_MAGICLINKS,
    };
    int opened = (int)syscall(SYS_openat2, base, path, &how, sizeof how);
    return opened < 0 ? -errno : opened;
}

/* Gives the file that the call names, or a negative errno value. */
static int open_subject(int process, const signature *form, const __u64 *arguments) {
    int fd = form->descriptor == ABSENT ? AT_FDCWD : (int)arguments[form->descriptor];
    if (form->path == ABSENT || (arguments[form->path] == 0 && form->what >= NANOSECONDS))
        return fd == AT_FDCWD ? -EBADF : open_descriptor(process, fd);
    char path[PATH_MAX];
    ssize_t length = peek(process, arguments[form->path], path, sizeof path);
    if (length <= 0 || !memchr(path, '\0', (size_t)length))
        return length == PATH_MAX ? -ENAMETOOLONG : -EFAULT;
    int flags = form->flags == ABSENT ? 0 : (int)arguments[form->flags];
    return open_path(process, fd, path, flags | (form->of_link ? AT_SYMLINK_NOFOLLOW : 0));
}

/* Landlock lets nothing be linked or moved into a writable directory from outside one. */
static bool is_writable(const sandbox *self, const char *handle) {
    char path[PATH_MAX];
    ssize_t length = readlink(handle, path, sizeof path - 1);
    path[length < 0 ? 0 : length] = '\0';
    for (size_t i = 0; i < self->plan.count; i++) {
        const record *rule = &self->plan.records[i];
        size_t size = strlen(rule->text);
        if (record_is(rule, "write") && strncmp(path, rule->text, size) == 0 &&
            (path[size] == '/' || path[size] == '\0'))
            return true;
    }
    return false;
}

static int set_times(int process, const char *handle, change what, uint64_t address) {
    int64_t given[4];
    size_t size = what == SECONDS ? sizeof given / 2 : sizeof given;
    if (address == 0)
        return utimensat(AT_FDCWD, handle, NULL, 0);
    if (peek(process, address, given, size) != (ssize_t)size) {
        errno = EFAULT;
        return -1;
    }
    if (what == MICROSECONDS)
        return utimes(handle, (struct timeval[]){{given[0], given[1]}, {given[2], given[3]}});
    if (what == SECONDS)
        return utimes(handle, (struct timeval[]){{given[0], 0}, {given[1], 0}});
    return utimensat(AT_FDCWD, handle,
                     (struct timespec[]){{given[0], given[1]}, {given[2], given[3]}}, 0);
}

static int apply(int process, const char *handle, change what, const __u64 *value) {
    switch (what) {
    case MODE:
        return chmod(handle, (mode_t)value[0]);
    case OWNER:
        return chown(handle, (uid_t)value[0], (gid_t)value[1]);
    case LENGTH:
        return truncate(handle, (off_t)value[0]);
    default:
        return set_times(process, handle, what, value[0]);
    }
}

int mediate_file_call(const sandbox *self, const struct seccomp_notif *call) {
    const signature *form = signatures;
    while (form < signatures + CD_COUNT(signatures) && form->call != call->data.nr)
        form++;
    if (form == signatures + CD_COUNT(signatures))
        return MEDIATE_NOT_MINE;
    char name[32];
    snprintf(name, sizeof name, "%u", call->pid);
    CD_AUTO_CLOSE int process = openat(self->proc, name, O_PATH | O_CLOEXEC);
    /* While the call is still waiting, that number has not passed to another process. */
    if (process < 0 || ioctl(self->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0)
        return -ESRCH;
    CD_AUTO_CLOSE int subject = open_subject(process, form, call->data.args);
    if (subject < 0)
        return subject;
    snprintf(name, sizeof name, "/proc/self/fd/%d", subject);
    if (!is_writable(self, name))
        return -EACCES;
    return apply(process, name, form->what, call->data.args + form->value) < 0 ? -errno : 0;
}
