/* Small helpers over descriptors and clocks. Failures return -1 and leave errno set. */

#ifndef CD_BASE_IO_H
#define CD_BASE_IO_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define CD_COUNT(array) (sizeof(array) / sizeof *(array))

/* Closes `*fd` if it is open and sets it to -1. errno is kept. */
void cd_close(int *fd);
/* Closes a local descriptor at the end of its block. Never in bindings: a Lua error skips it. */
#define CD_AUTO_CLOSE __attribute__((cleanup(cd_close)))

int cd_write_all(int fd, const void *bytes, size_t length);
/* Reads until `length` bytes or the end, and returns the count. */
ssize_t cd_read_all(int fd, void *bytes, size_t length);
/* Reads the start of a small file as a C string, and returns its length. */
ssize_t cd_read_text(int directory, const char *path, char *text, size_t size);
/* Writes to a file that exists, as for those in /proc. */
int cd_write_text(int directory, const char *path, const char *text);

/* A file's owner can set any mtime, so the sum may wrap. */
static inline int64_t cd_nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec);
}

int64_t cd_monotonic_ns(void);
/* The clock from which the kernel takes file times. It moves once a tick. */
int64_t cd_file_clock_ns(void);
/* The cores that this thread may run on. */
int cd_usable_cores(void);

#endif
