/* Reads files extent by extent. */

#include "workspace/content.h"

#include "base/io.h"

#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

enum {
    BLOCK = 32 << 10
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
