/* Resolves paths beneath a directory, by openat2 or one component at a time. */

#include "files/open.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool copy_name(char name[NAME_MAX + 1], const char *start, size_t length) {
    if (length > NAME_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    memcpy(name, start, length);
    name[length] = '\0';
    return true;
}

static bool leaves_directory(const char *path) {
    for (const char *dots = path; (dots = strstr(dots, "..")); dots++) {
        if ((dots == path || dots[-1] == '/') && (dots[2] == '\0' || dots[2] == '/'))
            return true;
    }
    return path[0] == '/';
}

static int fail_outside(cd_error *error, const char *path) {
    return cd_fail(error, "invalid", "cannot open %s: the path must be relative and free of '..'",
                   path);
}

/* With O_DIRECTORY the kernel reports a link as ENOTDIR, which would hide the cause. */
static int open_component(int directory, const char *name, int flags, mode_t mode) {
    int fd = openat(directory, name, flags | O_NOFOLLOW | O_CLOEXEC, mode);
    if (fd < 0 && errno == ENOTDIR) {
        struct stat status;
        bool known = fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
        errno = known && S_ISLNK(status.st_mode) ? ELOOP : ENOTDIR;
    }
    return fd;
}

int cd_file_open_stepwise(int beneath, const char *path, int flags, mode_t mode) {
    CD_AUTO_CLOSE int held = -1;
    for (;;) {
        char name[NAME_MAX + 1];
        size_t length = strcspn(path, "/");
        if (!copy_name(name, path, length))
            return -1;
        int directory = held < 0 ? beneath : held;
        if (path[length] == '\0')
            return open_component(directory, length || held < 0 ? name : ".", flags, mode);
        int next = open_component(directory, name, O_PATH | O_DIRECTORY, 0);
        if (next < 0)
            return -1;
        cd_close(&held);
        held = next;
        path += length + strspn(path + length, "/");
    }
}

static int open_beneath(int beneath, const char *path, int flags, mode_t mode) {
    struct open_how how = {
        .flags = (unsigned)flags | O_CLOEXEC,
        .mode = flags & O_CREAT ? mode : 0,
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
    };
    int fd = (int)syscall(SYS_openat2, beneath, path, &how, sizeof how);
    /* The filters of older container runtimes answer an unknown call with EPERM. */
    if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
        return cd_file_open_stepwise(beneath, path, flags, mode);
    return fd;
}

int cd_file_open(int beneath, const char *path, int flags, mode_t mode, cd_error *error) {
    if (beneath >= 0 && leaves_directory(path))
        return fail_outside(error, path);
    int fd = beneath < 0 ? open(path, flags | O_CLOEXEC, mode)
                         : open_beneath(beneath, path, flags, mode);
    if (fd >= 0)
        return fd;
    if (errno == ELOOP && (beneath >= 0 || (flags & O_NOFOLLOW)))
        return cd_fail(error, "symlink", "cannot open %s: it leads through a symbolic link", path);
    if (errno == ENXIO)
        return cd_fail(error, "special_file",
                       "cannot open %s: it is a socket, an absent device or a fifo with no reader",
                       path);
    return cd_fail_errno(error, "cannot open %s", path);
}

int cd_file_open_regular(int beneath, const char *path, struct stat *status, cd_error *error) {
    int fd = cd_file_open(beneath, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0, error);
    if (fd < 0)
        return -1;
    if (fstat(fd, status) < 0)
        cd_fail_errno(error, "cannot inspect %s", path);
    else if (!S_ISREG(status->st_mode))
        cd_fail_not_regular(error, "read", path, status->st_mode);
    else
        return fd;
    cd_close(&fd);
    return -1;
}

int cd_file_open_parent(int beneath, const char *path, char name[NAME_MAX + 1], cd_error *error) {
    if (beneath >= 0 && leaves_directory(path))
        return fail_outside(error, path);
    size_t end = strlen(path);
    while (end > 0 && path[end - 1] == '/')
        end--;
    size_t start = end;
    while (start > 0 && path[start - 1] != '/')
        start--;
    char parent[PATH_MAX] = ".";
    if (start >= sizeof parent || !copy_name(name, path + start, end - start)) {
        errno = ENAMETOOLONG;
        return cd_fail_errno(error, "cannot open %s", path);
    }
    if (!name[0] || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return cd_fail(error, "invalid", "the path '%s' does not end in a name", path);
    if (start > 0) {
        memcpy(parent, path, start);
        parent[start > 1 ? start - 1 : 1] = '\0';
    }
    return cd_file_open(beneath, parent, O_PATH | O_DIRECTORY, 0, error);
}

/* The mode with the owner's missing rights, or 0 if none is missing. */
static mode_t widened(const struct stat *status, mode_t wanted) {
    mode_t missing = wanted & S_IRWXU & ~status->st_mode;
    return missing ? (status->st_mode & ALLPERMS) | missing : 0;
}

/* A file system that keeps no modes may refuse, and then has the last word. */
static int unless_refused(int status) {
    return status < 0 && errno != EPERM && errno != ENOTSUP ? -1 : 0;
}

int cd_file_undo_umask(int fd, mode_t mode) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -1;
    mode = widened(&status, mode);
    return mode ? unless_refused(fchmod(fd, mode)) : 0;
}

int cd_file_make_directory(int parent, const char *name, mode_t mode) {
    struct stat status;
    if (mkdirat(parent, name, mode) < 0 || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    mode = widened(&status, mode);
    return mode ? unless_refused(fchmodat(parent, name, mode, AT_SYMLINK_NOFOLLOW)) : 0;
}

const char *cd_file_kind(mode_t mode) {
    switch (mode & S_IFMT) {
    case S_IFREG:
        return "file";
    case S_IFDIR:
        return "directory";
    case S_IFLNK:
        return "symlink";
    case S_IFIFO:
        return "fifo";
    case S_IFSOCK:
        return "socket";
    case S_IFBLK:
        return "block_device";
    default:
        return "character_device";
    }
}

int cd_fail_not_regular(cd_error *error, const char *action, const char *path, mode_t mode) {
    bool is_device = S_ISCHR(mode) || S_ISBLK(mode);
    return cd_fail(error, S_ISDIR(mode) ? "is_a_directory" : "special_file",
                   "cannot %s %s: it is a %s, not a regular file", action, path,
                   is_device ? "device" : cd_file_kind(mode));
}
