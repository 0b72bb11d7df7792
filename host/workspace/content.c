/* Reads files extent by extent. */

#include "workspace/content.h"

#include "base/io.h"

#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

enum {
    BLOCK = 32 << 10,
    STEP = 8 << 20,
};

#define NO_DATA INT64_MAX

static off_t least(off_t a, off_t b) {
    return a < b ? a : b;
}

static bool gave_up(const cd_progress *progress) {
    if (!*progress->cancelled)
        return false;
    errno = ECANCELED;
    return true;
}

/* Where holes cannot be found, everything is data. */
static off_t next_data(int fd, off_t from) {
    off_t found = lseek(fd, from, SEEK_DATA);
    return found >= 0 ? found : errno == ENXIO ? NO_DATA : from;
}

static ssize_t read_at(int fd, char *block, size_t length, off_t at) {
    return lseek(fd, at, SEEK_SET) < 0 ? -1 : cd_read_all(fd, block, length);
}

int cd_same_bytes(int first, int second, const cd_progress *progress) {
    char a[BLOCK], b[BLOCK];
    for (off_t at = 0; !gave_up(progress); at += BLOCK) {
        at = at ? least(next_data(first, at), next_data(second, at)) : 0;
        if (at > NO_DATA - BLOCK)
            return at == NO_DATA;
        ssize_t length = read_at(first, a, BLOCK, at);
        ssize_t other = length < 0 ? -1 : read_at(second, b, BLOCK, at);
        if (other < 0)
            return -1;
        if (length != other || memcmp(a, b, (size_t)length) != 0)
            return 0;
        if (length < BLOCK)
            return 1;
    }
    return -1;
}

bool cd_same_target(int first, int second, const char *name) {
    char a[PATH_MAX], b[PATH_MAX];
    ssize_t length = readlinkat(first, name, a, sizeof a);
    return length >= 0 && readlinkat(second, name, b, sizeof b) == length &&
           memcmp(a, b, (size_t)length) == 0;
}

/* The kernel copies or shares blocks where it can. Elsewhere read and write have the last word. */
static ssize_t copy_step(int from, int to, off_t at, off_t end, bool *in_kernel) {
    off64_t in = at, out = at;
    ssize_t count =
        *in_kernel ? copy_file_range(from, &in, to, &out, (size_t)least(end - at, STEP), 0) : 0;
    if (count > 0)
        return count;
    *in_kernel = false;
    char block[BLOCK];
    count = read_at(from, block, (size_t)least(end - at, BLOCK), at);
    if (count == 0)
        errno = ENODATA;
    if (count <= 0 || lseek(to, at, SEEK_SET) < 0 || cd_write_all(to, block, (size_t)count) < 0)
        return -1;
    return count;
}

int cd_copy_sparse(int from, int to, off_t size, const cd_progress *progress) {
    bool in_kernel = true;
    off_t written = 0;
    while (written < size) {
        off_t at = next_data(from, written);
        if (at >= size)
            return ftruncate(to, size);
        off_t hole = lseek(from, at, SEEK_HOLE);
        written = hole > at ? least(hole, size) : size;
        while (at < written) {
            ssize_t count = gave_up(progress) ? -1 : copy_step(from, to, at, written, &in_kernel);
            if (count < 0)
                return -1;
            at += count;
        }
    }
    return 0;
}
