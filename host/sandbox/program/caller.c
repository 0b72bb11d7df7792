/* Reads the arguments of a waiting call. */

#include "sandbox/program/caller.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

int caller_open(const sandbox *self, const struct seccomp_notif *call) {
    char name[16];
    snprintf(name, sizeof name, "%u", call->pid);
    int process = openat(self->proc, name, O_PATH | O_CLOEXEC);
    /* While the call is still waiting, that number has not passed to another process. */
    if (ioctl(self->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0)
        cd_close(&process);
    return process;
}

ssize_t caller_read(int process, uint64_t address, void *bytes, size_t length) {
    CD_AUTO_CLOSE int memory = openat(process, "mem", O_RDONLY | O_CLOEXEC);
    return memory < 0 ? -1 : pread(memory, bytes, length, (off_t)address);
}

int caller_read_path(int process, uint64_t address, char path[PATH_MAX]) {
    ssize_t length = caller_read(process, address, path, PATH_MAX);
    if (length > 0 && memchr(path, '\0', (size_t)length))
        return 0;
    return length == PATH_MAX ? -ENAMETOOLONG : -EFAULT;
}

const char *caller_descriptor(int fd, char name[32]) {
    snprintf(name, 32, fd == AT_FDCWD ? "cwd" : "fd/%d", fd);
    return name;
}
