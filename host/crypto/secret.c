/* Reads secrets from files and pipes, in a way that cancellation can interrupt. */

#include "crypto/secret.h"

#include "base/io.h"
#include "text/unicode.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sodium/utils.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

enum {
    CANCEL_CHECK_MS = 50
};

void cd_secret_wipe(cd_secret *secret) {
    sodium_memzero(secret, sizeof *secret);
}

static int collect(cd_secret *secret, int fd, const char *name, const cd_progress *progress,
                   cd_error *error) {
    secret->length = 0;
    while (secret->length <= CD_SECRET_MAX) {
        if (*progress->cancelled)
            return cd_fail_cancelled(error);
        /* A named pipe reads as empty until its writer arrives, which poll waits for. */
        bool ready = poll(&(struct pollfd){fd, POLLIN, 0}, 1, CANCEL_CHECK_MS) > 0;
        ssize_t count =
            read(fd, secret->bytes + secret->length, sizeof secret->bytes - secret->length);
        if (count < 0 && errno != EAGAIN && errno != EINTR)
            return cd_fail_errno(error, "cannot read %s", name);
        if (count == 0 && (ready || secret->length > 0))
            return 0;
        secret->length += count > 0 ? (size_t)count : 0;
    }
    return cd_fail(error, "too_large", "%s is over %d KiB, too large for a key or a password", name,
                   CD_SECRET_MAX / 1024);
}

int cd_secret_read(cd_secret *secret, const char *path, const cd_progress *progress,
                   cd_error *error) {
    CD_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return cd_fail_errno(error, "cannot read %s", path);
    return collect(secret, fd, path, progress, error);
}

/* Leaves alone what turns out not to be UTF-16, or would not fit. */
static void from_utf16(cd_secret *secret, bool big_endian) {
    char text[sizeof secret->bytes / 2 * 3];
    size_t length;
    size_t used = cd_utf8_from_wide(secret->bytes, secret->length, 2, big_endian, text, &length);
    if (used == secret->length && length <= CD_SECRET_MAX) {
        memcpy(secret->bytes, text, length);
        secret->length = length;
    }
    sodium_memzero(text, sizeof text);
}

void cd_secret_to_utf8(cd_secret *secret) {
    const uint8_t *bytes = (const uint8_t *)secret->bytes;
    if (secret->length < 2)
        return;
    if (bytes[0] == 0 || memcmp(bytes, "\xFE\xFF", 2) == 0)
        from_utf16(secret, true);
    else if (bytes[1] == 0 || memcmp(bytes, "\xFF\xFE", 2) == 0)
        from_utf16(secret, false);
    if (secret->length >= 3 && memcmp(bytes, "\xEF\xBB\xBF", 3) == 0) {
        secret->length -= 3;
        memmove(secret->bytes, secret->bytes + 3, secret->length);
    }
}

void cd_secret_first_line(cd_secret *secret) {
    size_t end = 0;
    while (end < secret->length && secret->bytes[end] != '\n' && secret->bytes[end] != '\r')
        end++;
    secret->length = end;
}
