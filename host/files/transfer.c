/* Copies extent by extent. A size is only a hint: files in /proc hold more, and in /sys less. */

#include "files/transfer.h"

#include "base/io.h"

#include <errno.h>
#include <linux/fs.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    STEP = 8 << 20, /* bytes between two looks at the cancellation flag */
    BLOCK = 64 << 10
};

typedef struct copying {
    cd_transfer *ways;
    int from, to;
    const atomic_bool *cancelled;
} copying;

static off_t least(off_t a, off_t b) {
    return a < b ? a : b;
}

static ssize_t copy_some(const copying *job, off_t at, off_t length) {
    if (job->cancelled && *job->cancelled) {
        errno = ECANCELED;
        return -1;
    }
    if (!job->ways->no_copy_range) {
        off64_t in = at, out = at;
        ssize_t count =
            copy_file_range(job->from, &in, job->to, &out, (size_t)least(length, STEP), 0);
        if (count > 0)
            return count;
        /* Kernels refuse in many ways, and before 5.19 find nothing in /proc. A real failure, or
         * the real end, shows again below. */
        job->ways->no_copy_range = true;
    }
    char block[BLOCK];
    if (lseek(job->from, at, SEEK_SET) < 0 || lseek(job->to, at, SEEK_SET) < 0)
        return -1;
    ssize_t count = cd_read_all(job->from, block, (size_t)least(length, BLOCK));
    return count > 0 && cd_write_all(job->to, block, (size_t)count) < 0 ? -1 : count;
}

/* Returns where it stopped, which is before `end` if the file ends there. */
static off_t copy_range(const copying *job, off_t at, off_t end) {
    while (at < end) {
        ssize_t count = copy_some(job, at, end - at);
        if (count <= 0)
            return count < 0 ? -1 : at;
        at += count;
    }
    return at;
}

/* Where holes cannot be found, everything is data. */
static off_t copy_sparse(const copying *job, off_t size) {
    for (off_t at = 0; at < size;) {
        off_t data = lseek(job->from, at, SEEK_DATA);
        if (data >= size || (data < 0 && errno == ENXIO))
            break;
        data = data < at ? at : data;
        off_t hole = lseek(job->from, data, SEEK_HOLE);
        off_t end = hole > data ? least(hole, size) : size;
        at = copy_range(job, data, end);
        if (at < end)
            return at;
    }
    return ftruncate(job->to, size) < 0 ? -1 : size;
}

off_t cd_transfer_run(cd_transfer *ways, int from, const struct stat *status, int to, off_t most,
                      const cd_progress *progress) {
    if (status->st_size > 0 && status->st_size <= most && !ways->no_reflink) {
        if (ioctl(to, FICLONE, from) == 0)
            return lseek(to, 0, SEEK_END);
        ways->no_reflink = true;
    }
    copying job = {ways, from, to, progress ? progress->cancelled : NULL};
    if (status->st_blocks < status->st_size / 512)
        return copy_sparse(&job, least(status->st_size, most));
    return copy_range(&job, 0, most);
}
