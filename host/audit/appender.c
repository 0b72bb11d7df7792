/* Appends under the log's lock. The head is read each time, since other processes write too. */

#include "audit/appender.h"

#include "audit/render.h"
#include "base/io.h"
#include "crypto/sha256.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define BEFORE_HASH ",\"hash\":\""
#define AFTER_HASH "\"}\n"

enum {
    MEMBERS_MAX = 4096,
    LINE_MAX_SIZE =
        CD_AUDIT_OPENING_MAX + MEMBERS_MAX + sizeof BEFORE_HASH + CD_AUDIT_HASH + sizeof AFTER_HASH
};

static bool open_file(cd_appender *self, int place, int flags, int *fd) {
    *fd = open(self->paths[place], flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return *fd >= 0 && fstat(*fd, &self->seen[place]) == 0 && S_ISREG(self->seen[place].st_mode);
}

bool cd_appender_open(cd_appender *self) {
    self->head = self->log = -1;
    return stat(self->paths[CD_AUDIT_STATE], &self->seen[CD_AUDIT_STATE]) == 0 &&
           stat(self->paths[CD_AUDIT_DIRECTORY], &self->seen[CD_AUDIT_DIRECTORY]) == 0 &&
           open_file(self, CD_AUDIT_HEAD, O_RDWR, &self->head) &&
           open_file(self, CD_AUDIT_LOG, O_WRONLY | O_APPEND, &self->log);
}

static bool is_unchanged(const cd_appender *self, int place, struct stat *now) {
    const struct stat *seen = &self->seen[place];
    int flags = place < CD_AUDIT_HEAD ? 0 : AT_SYMLINK_NOFOLLOW;
    return fstatat(AT_FDCWD, self->paths[place], now, flags) == 0 && now->st_ino == seen->st_ino &&
           now->st_dev == seen->st_dev && now->st_mode == seen->st_mode &&
           now->st_uid == seen->st_uid && now->st_gid == seen->st_gid;
}

static bool find_head(const cd_appender *self, cd_audit_head *head) {
    struct stat now[CD_AUDIT_PLACES];
    for (int place = 0; place < CD_AUDIT_PLACES; place++)
        if (!is_unchanged(self, place, &now[place]))
            return false;
    char text[CD_AUDIT_HEAD_SIZE + 1];
    return pread(self->head, text, sizeof text, 0) == CD_AUDIT_HEAD_SIZE &&
           cd_audit_parse_head(text, head) && head->size == now[CD_AUDIT_LOG].st_size;
}

/* Moves `head` past the line, and returns the line's length. */
static size_t render_line(cd_crypto *crypto, char line[LINE_MAX_SIZE], cd_audit_head *head,
                          const char *members, size_t length) {
    char *at = line + cd_audit_render_opening(line, ++head->seq, head->hash);
    at = mempcpy(at, members, length);
    uint8_t digest[CD_SHA256_BYTES];
    cd_sha256_bytes(crypto, line, (size_t)(at - line), digest);
    for (size_t i = 0; i < CD_AUDIT_HASH; i++)
        head->hash[i] = "0123456789abcdef"[digest[i / 2] >> (i % 2 ? 0 : 4) & 15];
    at = mempcpy(at, BEFORE_HASH, sizeof BEFORE_HASH - 1);
    at = mempcpy(at, head->hash, CD_AUDIT_HASH);
    at = mempcpy(at, AFTER_HASH, sizeof AFTER_HASH - 1);
    head->size += at - line;
    return (size_t)(at - line);
}

static bool append_locked(const cd_appender *self, const char *members, size_t length) {
    cd_audit_head head;
    if (!find_head(self, &head))
        return false;
    int64_t before = head.size;
    char line[LINE_MAX_SIZE];
    char text[CD_AUDIT_HEAD_SIZE];
    size_t size = render_line(self->crypto, line, &head, members, length);
    cd_audit_render_head(text, &head);
    bool whole = cd_write_all(self->log, line, size) == 0;
    if (whole && pwrite(self->head, text, sizeof text, 0) == (ssize_t)sizeof text)
        return true;
    /* A whole line that cannot be taken back is a record, which the next writer will find. */
    return ftruncate(self->log, before) < 0 && whole;
}

bool cd_appender_append(cd_appender *self, const char *members, size_t length) {
    if (length > MEMBERS_MAX || flock(self->head, LOCK_EX | LOCK_NB) < 0)
        return false;
    bool appended = append_locked(self, members, length);
    flock(self->head, LOCK_UN);
    return appended;
}

void cd_appender_close(cd_appender *self) {
    cd_close(&self->head);
    cd_close(&self->log);
}
