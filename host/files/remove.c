/* Walks down by name and back up by "..", checking that it returns to where it was. */

#include "files/remove.h"

#include "base/buffer.h"
#include "base/io.h"
#include "base/names.h"
#include "files/open.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

typedef struct level {
    dev_t device;
    ino_t inode;
    size_t names_from; /* where the names of its full subdirectories start */
} level;

typedef struct removal {
    const char *path;
    int fd;           /* the directory being emptied */
    cd_buffer levels; /* from the top down to it */
    cd_buffer names;  /* a stack of strings: directories not yet removed */
    cd_progress *progress;
    cd_error *error;
    bool failed;
} removal;

static void note_failure(removal *self, const char *name) {
    if (!self->failed && errno != ENOENT) {
        cd_fail_errno(self->error, "cannot remove '%s' under %s", name, self->path);
        self->failed = true;
    }
}

static bool is_cancelled(const removal *self) {
    return self->progress && *self->progress->cancelled;
}

/* A mount point gives EBUSY, so it never counts as a directory to enter. */
static bool is_full(int number) {
    return number == ENOTEMPTY || number == EEXIST;
}

static int remove_entry(int directory, const char *name, bool is_directory) {
    if (!is_directory && unlinkat(directory, name, 0) == 0)
        return 0;
    return is_directory || errno == EISDIR ? unlinkat(directory, name, AT_REMOVEDIR) : -1;
}

static void clear_entry(removal *self, const struct dirent64 *entry) {
    const char *name = entry->d_name;
    if (remove_entry(self->fd, name, entry->d_type == DT_DIR) == 0)
        return;
    if (is_full(errno))
        cd_buffer_append(&self->names, name, strlen(name) + 1);
    else
        note_failure(self, name);
}

/* Removes what it can of the current directory, and stacks the names of the rest. */
static void clear_directory(removal *self) {
    CD_NAMES(names, self->fd, 16 << 10);
    for (const struct dirent64 *entry; !is_cancelled(self) && (entry = cd_names_next(&names));)
        clear_entry(self, entry);
    if (names.failed)
        note_failure(self, ".");
}

static int open_directory(int parent, const char *name, struct stat *status) {
    int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int fd = openat(parent, name, flags);
    if (fd < 0 && errno == EACCES && fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0)
        fd = openat(parent, name, flags);
    if (fd >= 0 && fstat(fd, status) < 0)
        cd_close(&fd);
    return fd;
}

static bool descend(removal *self, int parent, const char *name) {
    struct stat status;
    int fd = open_directory(parent, name, &status);
    if (fd < 0 || ((status.st_mode & S_IRWXU) != S_IRWXU && fchmod(fd, S_IRWXU) < 0)) {
        note_failure(self, name);
        cd_close(&fd);
        return false;
    }
    cd_close(&self->fd);
    self->fd = fd;
    level entered = {status.st_dev, status.st_ino, self->names.length};
    cd_buffer_append(&self->levels, &entered, sizeof entered);
    clear_directory(self);
    return true;
}

static int ascend(removal *self, const level *expected) {
    struct stat status;
    int fd = openat(self->fd, "..", O_PATH | O_DIRECTORY | O_CLOEXEC);
    cd_close(&self->fd);
    self->fd = fd;
    if (fd < 0 || fstat(fd, &status) < 0)
        return cd_fail_errno(self->error, "cannot remove %s", self->path);
    if (status.st_dev != expected->device || status.st_ino != expected->inode)
        return cd_fail(self->error, "io_error", "cannot remove %s: a directory in it was moved",
                       self->path);
    return 0;
}

static size_t last_name(const cd_buffer *names) {
    const char *end = memrchr(names->data, '\0', names->length - 1);
    return end ? (size_t)(end - names->data) + 1 : 0;
}

/* A directory's name stays on the stack while the walk is inside it. */
static int empty_tree(removal *self) {
    for (;;) {
        if (self->levels.failed || self->names.failed)
            return cd_fail_memory(self->error);
        if (is_cancelled(self))
            return cd_fail_cancelled(self->error);
        const level *current = (const level *)(self->levels.data + self->levels.length) - 1;
        if (self->names.length > current->names_from) {
            size_t at = last_name(&self->names);
            if (!descend(self, self->fd, self->names.data + at))
                self->names.length = at;
            continue;
        }
        self->levels.length -= sizeof *current;
        if (self->levels.length == 0)
            return 0;
        if (ascend(self, current - 1) < 0)
            return -1;
        self->names.length = last_name(&self->names);
        const char *name = self->names.data + self->names.length;
        if (unlinkat(self->fd, name, AT_REMOVEDIR) < 0)
            note_failure(self, name);
    }
}

int cd_file_remove(const char *path, bool recursive, const cd_heap *heap, cd_progress *progress,
                   cd_error *error) {
    char name[NAME_MAX + 1];
    CD_AUTO_CLOSE int parent = cd_file_open_parent(-1, path, name, error);
    if (parent < 0)
        return error->number == ENOENT ? 0 : -1;
    if (remove_entry(parent, name, false) == 0 || errno == ENOENT)
        return 0;
    if (!recursive || !is_full(errno))
        return cd_fail_errno(error, "cannot remove %s", path);

    removal self = {path, -1, {.heap = heap}, {.heap = heap}, progress, error, false};
    int status = descend(&self, parent, name) ? empty_tree(&self) : 0;
    cd_close(&self.fd);
    cd_buffer_free(&self.levels);
    cd_buffer_free(&self.names);
    if (status < 0 || self.failed)
        return -1;
    if (unlinkat(parent, name, AT_REMOVEDIR) < 0 && errno != ENOENT)
        return cd_fail_errno(error, "cannot remove %s", path);
    return 0;
}
