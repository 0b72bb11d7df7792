/* Moves the bytes of whole files, and publishes a written one by link or rename. */

#include "files/contents.h"

#include "base/io.h"
#include "files/open.h"
#include "files/transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    STEP = 8 << 20 /* bytes between two looks at the cancellation flag */
};

/* A file being written. It has no name where the file system allows, so SIGKILL leaves nothing. */
typedef struct draft {
    const cd_file_target *target;
    int directory, fd;
    char name[NAME_MAX + 1];
    char temporary[32]; /* its name for now, or empty */
    char link[32];      /* its path under /proc, while it has no name */
} draft;

static int fail_too_large(const cd_file_source *source, cd_error *error) {
    return cd_fail(error, "too_large", "%s is larger than the limit of %" PRId64 " bytes",
                   source->path, source->limit);
}

int cd_file_read(const cd_file_source *source, cd_buffer *into, cd_progress *progress,
                 cd_error *error) {
    if (source->size > source->limit)
        return fail_too_large(source, error);
    size_t expected = source->size > 0 ? (size_t)source->size + 1 : 4096;
    for (;; expected = 1) {
        if (*progress->cancelled)
            return cd_fail_cancelled(error);
        char *room = cd_buffer_reserve(into, expected);
        if (!room)
            return cd_fail_memory(error);
        size_t space = into->capacity - into->length;
        ssize_t count = read(source->fd, room, space < STEP ? space : STEP);
        if (count == 0)
            return 0;
        if (count < 0 && errno != EINTR)
            return cd_fail_errno(error, "cannot read %s", source->path);
        into->length += count > 0 ? (size_t)count : 0;
        if ((int64_t)into->length > source->limit)
            return fail_too_large(source, error);
    }
}

int cd_file_rename_exclusive(int from_directory, const char *from, int to_directory,
                             const char *to) {
    if (renameat2(from_directory, from, to_directory, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL && errno != ENOSYS)
        return -1;
    /* NFS and most of FUSE lack the flag, but a link never replaces either. */
    if (linkat(from_directory, from, to_directory, to, 0) == 0)
        return unlinkat(from_directory, from, 0);
    if (errno != EPERM && errno != ENOTSUP && errno != ENOSYS)
        return -1;
    /* A directory takes no link, and on some file systems nothing does. Then only a look is left.
     */
    struct stat taken;
    if (fstatat(to_directory, to, &taken, AT_SYMLINK_NOFOLLOW) == 0)
        errno = EEXIST;
    return errno == ENOENT ? renameat(from_directory, from, to_directory, to) : -1;
}

static int choose_temporary(draft *self) {
    uint64_t random;
    if (getrandom(&random, sizeof random, 0) < 0)
        return -1;
    snprintf(self->temporary, sizeof self->temporary, ".cordon-%016" PRIx64, random);
    return 0;
}

static int create(draft *self, mode_t mode) {
    self->fd = openat(self->directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (self->fd >= 0) {
        snprintf(self->link, sizeof self->link, "/proc/self/fd/%d", self->fd);
        if (access(self->link, F_OK) == 0)
            return 0;
        cd_close(&self->fd);
    }
    if (choose_temporary(self) < 0)
        return -1;
    self->fd =
        openat(self->directory, self->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    return self->fd < 0 ? -1 : 0;
}

/* Only root can give a file away. Anyone else keeps its group, if they are in that. */
static int inherit_owner(int fd, const struct stat *old) {
    if (fchown(fd, old->st_uid, old->st_gid) == 0 || fchown(fd, (uid_t)-1, old->st_gid) == 0)
        return 0;
    return errno == EPERM || errno == EINVAL || errno == ENOTSUP ? 0 : -1;
}

static int draft_open(draft *self, cd_error *error) {
    const cd_file_target *target = self->target;
    self->directory = cd_file_open_parent(target->beneath, target->path, self->name, error);
    if (self->directory < 0)
        return -1;
    if (target->path[strlen(target->path) - 1] == '/')
        return cd_fail_not_regular(error, "write", target->path, S_IFDIR);
    struct stat old;
    bool taken = fstatat(self->directory, self->name, &old, AT_SYMLINK_NOFOLLOW) == 0;
    if (taken && target->exclusive)
        return cd_fail(error, "exists", "cannot write %s: it already exists", target->path);
    if (taken && !S_ISREG(old.st_mode) && !S_ISLNK(old.st_mode))
        return cd_fail_not_regular(error, "write", target->path, old.st_mode);

    bool replacing = taken && S_ISREG(old.st_mode);
    int mode = target->mode < 0 && replacing ? (int)(old.st_mode & 0777) : target->mode;
    if (create(self, mode < 0 ? 0666 : 0600) < 0 ||
        (replacing && target->mode < 0 && inherit_owner(self->fd, &old) < 0) ||
        (mode < 0 ? cd_file_undo_umask(self->fd, 0666) : fchmod(self->fd, (mode_t)mode)) < 0)
        return cd_fail_errno(error, "cannot write %s", target->path);
    return 0;
}

static int give_name(draft *self) {
    int at = self->directory;
    if (!self->temporary[0]) {
        if (linkat(AT_FDCWD, self->link, at, self->name, AT_SYMLINK_FOLLOW) == 0)
            return 0;
        if (errno != EEXIST || self->target->exclusive || choose_temporary(self) < 0 ||
            linkat(AT_FDCWD, self->link, at, self->temporary, AT_SYMLINK_FOLLOW) < 0)
            return -1;
    }
    if ((self->target->exclusive ? cd_file_rename_exclusive(at, self->temporary, at, self->name)
                                 : renameat(at, self->temporary, at, self->name)) < 0)
        return -1;
    self->temporary[0] = '\0';
    return 0;
}

static int sync_directory(int directory) {
    CD_AUTO_CLOSE int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return errno == EACCES ? 0 : -1;
    return fsync(fd) == 0 || errno == EINVAL ? 0 : -1;
}

/* NFS reports a failed write when a descriptor is closed, which must come before the name. */
static int flush(const draft *self) {
    if (self->target->sync)
        return fsync(self->fd);
    if (!self->temporary[0])
        return 0;
    int copy = fcntl(self->fd, F_DUPFD_CLOEXEC, 0);
    return copy < 0 ? -1 : close(copy);
}

static int draft_publish(draft *self, cd_error *error) {
    if (flush(self) < 0 || give_name(self) < 0 ||
        (self->target->sync && sync_directory(self->directory) < 0))
        return cd_fail_errno(error, "cannot write %s", self->target->path);
    return 0;
}

static void draft_close(draft *self) {
    if (self->temporary[0] && self->fd >= 0)
        unlinkat(self->directory, self->temporary, 0);
    cd_close(&self->fd);
    cd_close(&self->directory);
}

#define DRAFT(name, of)                                                                            \
    __attribute__((cleanup(draft_close))) draft name = {.target = (of), .directory = -1, .fd = -1}

int cd_file_write(const cd_file_target *target, const char *bytes, size_t length,
                  cd_progress *progress, cd_error *error) {
    DRAFT(file, target);
    if (draft_open(&file, error) < 0)
        return -1;
    for (size_t done = 0; done < length; done += STEP) {
        if (*progress->cancelled)
            return cd_fail_cancelled(error);
        if (cd_write_all(file.fd, bytes + done, length - done < STEP ? length - done : STEP) < 0)
            return cd_fail_errno(error, "cannot write %s", target->path);
    }
    return draft_publish(&file, error);
}

int cd_file_copy(const cd_file_source *source, const cd_file_target *target, cd_progress *progress,
                 cd_error *error) {
    if (source->size > source->limit)
        return fail_too_large(source, error);
    DRAFT(file, target);
    if (draft_open(&file, error) < 0)
        return -1;
    struct stat status;
    off_t most = source->limit < INT64_MAX ? source->limit + 1 : INT64_MAX;
    off_t length =
        fstat(source->fd, &status) < 0
            ? -1
            : cd_transfer_run(&(cd_transfer){0}, source->fd, &status, file.fd, most, progress);
    if (length < 0 && errno == ECANCELED)
        return cd_fail_cancelled(error);
    if (length < 0)
        return cd_fail_errno(error, "cannot copy %s to %s", source->path, target->path);
    return length > source->limit ? fail_too_large(source, error) : draft_publish(&file, error);
}
