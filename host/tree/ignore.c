/* Reads .gitignore files and a repository's info/exclude. It reads neither git's configuration nor
 * its index, so the result depends on no user's settings. */

#include "tree/ignore.h"

#include "base/io.h"
#include "tree/glob.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_BYTES = 4 << 20 /* of the files that apply to one directory */
};

typedef struct frame {
    cd_globs rules;
    size_t base;
    size_t bytes;    /* of its files and those of the frames before it */
    bool repository; /* the rules above do not reach into it */
} frame;

static frame *frame_at(const cd_ignore *ignore, size_t index) {
    return (frame *)ignore->frames.data + index;
}

static size_t frame_count(const cd_ignore *ignore) {
    return ignore->frames.length / sizeof(frame);
}

static void leave(cd_ignore *ignore, size_t base) {
    for (size_t count = frame_count(ignore); count > 0; count--) {
        if (frame_at(ignore, count - 1)->base < base)
            break;
        cd_globs_free(&frame_at(ignore, count - 1)->rules);
        ignore->frames.length -= sizeof(frame);
    }
}

/* What is not a regular file that can be read counts as empty, as it does for git. */
static int read_file(int directory, const char *path, int stat_flags, cd_buffer *text) {
    struct stat status;
    text->length = 0;
    if (fstatat(directory, path, &status, stat_flags) < 0 || !S_ISREG(status.st_mode))
        return 0;
    int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | (stat_flags ? O_NOFOLLOW : 0);
    CD_AUTO_CLOSE int fd = openat(directory, path, flags);
    if (fd < 0)
        return errno == EACCES || errno == ENOENT ? 0 : -1;
    if (status.st_size > MAX_BYTES || !cd_buffer_reserve(text, (size_t)status.st_size + 1)) {
        errno = text->failed ? ENOMEM : EFBIG;
        return -1;
    }
    ssize_t length = cd_read_all(fd, text->data, (size_t)status.st_size);
    if (length < 0)
        return -1;
    text->length = (size_t)length;
    text->data[length] = '\0';
    return 0;
}

static size_t trimmed_length(const char *line, size_t length) {
    if (length > 0 && line[length - 1] == '\r')
        length--;
    size_t kept = 0;
    for (size_t at = 0; at < length && line[at]; at++) {
        if (line[at] == ' ')
            continue;
        at += line[at] == '\\' && at + 1 < length;
        kept = at + 1;
    }
    return kept;
}

static int add_rules(frame *added, const cd_buffer *text) {
    cd_globs *rules = &added->rules;
    added->bytes += text->length;
    if (added->bytes > MAX_BYTES) {
        errno = EFBIG;
        return -1;
    }
    size_t at = text->length >= 3 && memcmp(text->data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    for (size_t length; at < text->length; at += length + 1) {
        const char *line = text->data + at;
        const char *end = memchr(line, '\n', text->length - at);
        length = end ? (size_t)(end - line) : text->length - at;
        size_t kept = trimmed_length(line, length);
        cd_error malformed; /* such a line matches nothing, as in git */
        if (kept > 0 && *line != '#')
            cd_globs_add(rules, line, kept, &malformed);
    }
    errno = ENOMEM;
    return rules->rules.failed || rules->text.failed ? -1 : 0;
}

/* Opens the directory that the one line of a file names after `lead`. */
static int follow(int directory, const char *name, const char *lead, cd_buffer *text) {
    size_t skipped = strlen(lead);
    if (read_file(directory, name, 0, text) < 0 || text->length <= skipped ||
        strncmp(text->data, lead, skipped) != 0)
        return -1;
    text->data[strcspn(text->data, "\r\n")] = '\0';
    return openat(directory, text->data + skipped, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* In a linked work tree or a submodule, .git is a file that says where the directory is. */
static int open_git_directory(int top, cd_buffer *text) {
    int own = openat(top, ".git", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (own < 0 && errno == ENOTDIR)
        own = follow(top, ".git", "gitdir: ", text);
    int common = own < 0 ? -1 : follow(own, "commondir", "", text);
    if (common < 0)
        return own;
    cd_close(&own);
    return common;
}

static int read_frame(frame *added, int fd, cd_buffer *text) {
    CD_AUTO_CLOSE int git = open_git_directory(fd, text);
    added->repository = git >= 0 && faccessat(git, "HEAD", F_OK, 0) == 0;
    if (added->repository &&
        (read_file(git, "info/exclude", 0, text) < 0 || add_rules(added, text) < 0))
        return -1;
    if (read_file(fd, ".gitignore", AT_SYMLINK_NOFOLLOW, text) < 0)
        return -1;
    return add_rules(added, text);
}

int cd_ignore_enter(cd_ignore *ignore, int fd, size_t base) {
    leave(ignore, base);
    cd_buffer text = {.heap = ignore->frames.heap};
    frame added = {.rules = cd_globs_new(text.heap), .base = base};
    added.rules.bytewise = true;
    added.bytes = frame_count(ignore) ? frame_at(ignore, frame_count(ignore) - 1)->bytes : 0;
    int status = read_frame(&added, fd, &text);
    int number = errno;
    cd_buffer_free(&text);
    if (status == 0 && (added.repository || added.rules.rules.length > 0)) {
        if (cd_buffer_append(&ignore->frames, &added, sizeof added))
            return 0;
        status = -1;
        number = ENOMEM;
    }
    cd_globs_free(&added.rules);
    errno = number;
    return status;
}

int cd_fail_ignore(cd_error *error, const char *directory) {
    if (errno != EFBIG)
        return cd_fail_errno(error, "cannot read the ignore rules of %s", directory);
    cd_fail(error, "too_large", "the ignore files that apply to %s hold more than %d MiB",
            directory, MAX_BYTES >> 20);
    error->number = EFBIG;
    return -1;
}

bool cd_ignore_matches(const cd_ignore *ignore, const char *path, size_t length, bool directory) {
    if (length >= 4 && memcmp(path + length - 4, ".git", 4) == 0 &&
        (length == 4 || path[length - 5] == '/'))
        return true;
    for (size_t count = frame_count(ignore); count > 0; count--) {
        const frame *each = frame_at(ignore, count - 1);
        int verdict =
            cd_globs_judge(&each->rules, path + each->base, length - each->base, directory);
        if (verdict != 0 || each->repository)
            return verdict > 0;
    }
    return false;
}

static int open_prefix(char *path, const char *slash) {
    size_t length = (size_t)(slash - path) + 1;
    char saved = path[length];
    path[length] = '\0';
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    path[length] = saved;
    return fd;
}

/* The slash that ends the nearest directory above `path` that holds a .git, or NULL. */
static const char *find_top(char *path) {
    const char *slash = strrchr(path, '/');
    for (; slash; slash = memrchr(path, '/', (size_t)(slash - path))) {
        CD_AUTO_CLOSE int fd = open_prefix(path, slash);
        if (fd >= 0 && faccessat(fd, ".git", F_OK, 0) == 0)
            break;
    }
    return slash;
}

int cd_ignore_open(cd_ignore *ignore, const cd_site *site, cd_buffer *prefix) {
    *ignore = (cd_ignore){.frames.heap = prefix->heap};
    char path[PATH_MAX];
    if (faccessat(site->fd, ".git", F_OK, 0) == 0 || !realpath(site->path, path))
        return 0;
    const char *top = find_top(path);
    if (!top || !top[1])
        return 0;
    for (const char *slash = top; *slash;) {
        CD_AUTO_CLOSE int fd = open_prefix(path, slash);
        if (fd < 0 || cd_ignore_enter(ignore, fd, (size_t)(slash - top)) < 0)
            return cd_fail_ignore(site->error, site->path);
        slash = strchrnul(slash + 1, '/');
        /* A directory that was asked for by name is no part of a repository that ignores it. */
        if (cd_ignore_matches(ignore, top + 1, (size_t)(slash - top) - 1, true)) {
            leave(ignore, 0);
            return 0;
        }
    }
    cd_buffer_append(prefix, top + 1, strlen(top + 1));
    return cd_buffer_append(prefix, "/", 1) ? 0 : cd_fail_memory(site->error);
}

void cd_ignore_close(cd_ignore *ignore) {
    leave(ignore, 0);
    cd_buffer_free(&ignore->frames);
}
