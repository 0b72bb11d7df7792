/* Adds up figures from /proc and from the file systems. */

#include "sandbox/program/usage.h"

#include "base/buffer.h"
#include "base/io.h"
#include "sandbox/program/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    BLOCK = 512,
    LEAST_PER_ENTRY = 4096,
    DEEPEST = 512
};

static void add_ticks(int process, void *total) {
    enum {
        FIELDS_BEFORE_TIMES = 12, /* after the name, which may hold anything */
        TIMES = 4                 /* user and system, its own and its reaped children's */
    };
    char text[1024];
    char *at = cd_read_text(process, "stat", text, sizeof text) > 0 ? strrchr(text, ')') : NULL;
    for (int i = 0; at && i < FIELDS_BEFORE_TIMES; i++)
        at = strchr(at + 1, ' ');
    for (int i = 0; at && i < TIMES; i++)
        *(int64_t *)total += strtoll(at, &at, 10);
}

int64_t usage_cpu(const sandbox *self) {
    struct rusage reaped;
    int64_t ticks = 0;
    if (getrusage(RUSAGE_CHILDREN, &reaped) < 0 || !tree_each(self, add_ticks, &ticks))
        return INT64_MAX;
    return ticks * 1000000 / sysconf(_SC_CLK_TCK) +
           (reaped.ru_utime.tv_sec + reaped.ru_stime.tv_sec) * 1000000 + reaped.ru_utime.tv_usec +
           reaped.ru_stime.tv_usec;
}

/* Open files with no name, on one device, each counted once. */
typedef struct nameless {
    dev_t device;
    cd_buffer seen;
    int64_t bytes;
} nameless;

static bool add_nameless_file(int descriptors, const char *name, void *user) {
    nameless *files = user;
    struct statx status;
    if (statx(descriptors, name, AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &status) < 0 ||
        status.stx_nlink > 0 || !S_ISREG(status.stx_mode) || status.stx_blocks == 0 ||
        makedev(status.stx_dev_major, status.stx_dev_minor) != files->device)
        return true;
    for (size_t at = 0; at < files->seen.length; at += sizeof status.stx_ino)
        if (memcmp(files->seen.data + at, &status.stx_ino, sizeof status.stx_ino) == 0)
            return true;
    cd_buffer_append(&files->seen, &status.stx_ino, sizeof status.stx_ino);
    files->bytes += (int64_t)status.stx_blocks * BLOCK;
    return true;
}

static void add_nameless_files(int process, void *files) {
    tree_each_number(process, "fd", add_nameless_file, files);
}

static int64_t nameless_bytes(const sandbox *self, int neighbour) {
    struct stat status;
    if (fstat(neighbour, &status) < 0)
        return 0;
    nameless files = {.device = status.st_dev};
    tree_each(self, add_nameless_files, &files);
    cd_buffer_free(&files.seen);
    return files.bytes;
}

typedef struct pages {
    const char *file, *private_field, *swapped_field, *shared_field;
    int64_t private_bytes, shared_bytes;
} pages;

static int64_t field_bytes(const char *text, const char *field) {
    const char *at = strstr(text, field);
    return at ? strtoll(at + strlen(field), NULL, 10) * 1024 : 0;
}

/* Returns true while it has found nothing: a process whose first thread has exited shows its
 * memory only through another. */
static bool add_pages_of_thread(int threads, const char *name, void *user) {
    pages *sum = user;
    char path[300], text[8192];
    snprintf(path, sizeof path, "%s/%s", name, sum->file);
    if (cd_read_text(threads, path, text, sizeof text) <= 0 || !strstr(text, sum->private_field))
        return true;
    sum->private_bytes +=
        field_bytes(text, sum->private_field) + field_bytes(text, sum->swapped_field);
    sum->shared_bytes += field_bytes(text, sum->shared_field);
    return false;
}

static void add_pages(int process, void *sum) {
    if (add_pages_of_thread(process, ".", sum))
        tree_each_number(process, "task", add_pages_of_thread, sum);
}

/* Shared memory that needs no mapping to stay. */
static int64_t stored_bytes(const sandbox *self) {
    CD_AUTO_CLOSE int sample = memfd_create("sample", MFD_CLOEXEC);
    int64_t bytes = nameless_bytes(self, sample);
    struct statfs space;
    struct shm_info segments;
    if (self->root >= 0 && fstatfs(self->root, &space) == 0)
        bytes += (int64_t)(space.f_blocks - space.f_bfree) * space.f_bsize;
    if ((self->kind & CD_KIND_NAMESPACES) && shmctl(0, SHM_INFO, (void *)&segments) >= 0)
        bytes += (int64_t)(segments.shm_rss + segments.shm_swp) * sysconf(_SC_PAGESIZE);
    return bytes;
}

int64_t usage_memory(const sandbox *self, int64_t limit) {
    /* The first is cheap. The second walks page tables, and divides each page among its users. */
    pages ways[] = {
        {"status", "\nRssAnon:", "\nVmSwap:", "\nRssShmem:", 0, 0},
        {"smaps_rollup", "\nPss_Anon:", "\nSwapPss:", "\nPss_Shmem:", 0, 0},
    };
    int64_t stored = stored_bytes(self), total = INT64_MAX;
    for (size_t i = 0; i < CD_COUNT(ways) && total > limit; i++) {
        if (!tree_each(self, add_pages, &ways[i]))
            return INT64_MAX;
        /* Mapped and stored shared memory are often the same pages. */
        total =
            ways[i].private_bytes + (ways[i].shared_bytes > stored ? ways[i].shared_bytes : stored);
    }
    return total;
}

static bool add_directory(int at, const char *name, int depth, int64_t *bytes) {
    int fd = openat(at, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
    DIR *listing = depth < DEEPEST ? fdopendir(fd) : NULL;
    if (!listing) {
        close(fd);
        return false;
    }
    bool whole = true;
    for (const struct dirent *entry; whole && (entry = readdir(listing));) {
        struct stat status;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        int64_t size = status.st_blocks * BLOCK;
        if (S_ISDIR(status.st_mode))
            whole = add_directory(fd, entry->d_name, depth + 1, bytes);
        else if (status.st_nlink > 1)
            size /= (int64_t)status.st_nlink;
        *bytes += size > LEAST_PER_ENTRY ? size : LEAST_PER_ENTRY;
    }
    closedir(listing);
    return whole;
}

static bool is_first_on_device(const sandbox *self, size_t index) {
    struct stat this, earlier;
    for (size_t i = 0; i < index; i++)
        if (fstat(self->disks[index], &this) == 0 && fstat(self->disks[i], &earlier) == 0 &&
            this.st_dev == earlier.st_dev)
            return false;
    return true;
}

int64_t usage_disk(const sandbox *self) {
    int64_t bytes = 0;
    for (size_t i = 0; i < self->disk_count; i++) {
        if (is_first_on_device(self, i))
            bytes += nameless_bytes(self, self->disks[i]);
        if (!add_directory(self->disks[i], ".", 0, &bytes))
            return INT64_MAX;
    }
    return bytes;
}
