/* Loops over short reads and writes, and wraps the clock. */

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

void cd_close(int *fd) {
    if (*fd < 0)
        return;
    int saved = errno;
    close(*fd);
    errno = saved;
    *fd = -1;
}

int cd_write_all(int fd, const void *bytes, size_t length) {
    for (size_t done = 0; done < length;) {
        ssize_t count = write(fd, (const char *)bytes + done, length - done);
        if (count < 0 && errno != EINTR)
            return -1;
        done += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

ssize_t cd_read_all(int fd, void *bytes, size_t length) {
    size_t done = 0;
    while (done < length) {
        ssize_t count = read(fd, (char *)bytes + done, length - done);
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return -1;
        done += count > 0 ? (size_t)count : 0;
    }
    return (ssize_t)done;
}

ssize_t cd_read_text(int directory, const char *path, char *text, size_t size) {
    CD_AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : cd_read_all(fd, text, size - 1);
    text[length < 0 ? 0 : length] = '\0';
    return length;
}

int cd_write_text(int directory, const char *path, const char *text) {
    CD_AUTO_CLOSE int fd = openat(directory, path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -1 : cd_write_all(fd, text, strlen(text));
}

int64_t cd_monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return cd_nanoseconds(now);
}

int64_t cd_file_clock_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return cd_nanoseconds(now);
}

int cd_usable_cores(void) {
    cpu_set_t set;
    long count = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set)
                                                             : sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (int)count : 1;
}
