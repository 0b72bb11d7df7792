/* Each directory is read once, into a small buffer. */

#include "files/bare.h"

#include "base/io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGEST_DIRECTORY = 4096, /* in bytes; on disk, one keeps the size that it once grew to */
    MOST_ENTRIES = 24,
};

typedef struct listing {
    _Alignas(struct dirent64) char bytes[512];
} listing;

static int open_small(int parent, const char *name) {
    struct stat status;
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && (fstat(fd, &status) < 0 || status.st_size > LARGEST_DIRECTORY))
        cd_close(&fd);
    return fd;
}

static bool is_dots(const struct dirent64 *entry) {
    return strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
}

bool cd_directory_is_empty(const char *path) {
    CD_AUTO_CLOSE int fd = open_small(AT_FDCWD, path);
    listing list;
    ssize_t length = -1;
    while (fd >= 0 && (length = getdents64(fd, list.bytes, sizeof list.bytes)) > 0)
        for (ssize_t at = 0; at < length;) {
            const struct dirent64 *entry = (const void *)(list.bytes + at);
            at += entry->d_reclen;
            if (!is_dots(entry))
                return false;
        }
    return length == 0;
}

/* A mount point answers EBUSY, and so is never opened. */
static bool prune(int parent, const char *name, int *budget) {
    if (unlinkat(parent, name, AT_REMOVEDIR) == 0)
        return true;
    CD_AUTO_CLOSE int fd = errno == ENOTEMPTY ? open_small(parent, name) : -1;
    listing list;
    ssize_t length = fd < 0 ? -1 : getdents64(fd, list.bytes, sizeof list.bytes);
    for (ssize_t at = 0; at < length;) {
        const struct dirent64 *entry = (const void *)(list.bytes + at);
        at += entry->d_reclen;
        if (is_dots(entry))
            continue;
        if (--*budget < 0)
            return false;
        bool is_gone = entry->d_type == DT_DIR
                           ? prune(fd, entry->d_name, budget)
                           : entry->d_type == DT_LNK && unlinkat(fd, entry->d_name, 0) == 0;
        if (!is_gone)
            return false;
    }
    return length > 0 && unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

bool cd_directory_prune(const char *path) {
    int budget = MOST_ENTRIES;
    return prune(AT_FDCWD, path, &budget);
}
