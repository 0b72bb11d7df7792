/* Reads secrets from files, pipes and the terminal, in ways that cancellation can interrupt. */

#include "crypto/secret.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sodium/utils.h>
#include <stdbool.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

enum {
    CANCEL_CHECK_MS = 50,
    OPEN_FLAGS = O_CLOEXEC | O_NOCTTY | O_NONBLOCK
};

void cd_secret_wipe(cd_secret *secret) {
    sodium_memzero(secret, sizeof *secret);
}

static int collect(cd_secret *secret, int fd, const char *name, const cd_progress *progress,
                   cd_error *error) {
    bool one_line = isatty(fd);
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
        if (count == 0 && (ready || one_line || secret->length > 0))
            return 0;
        secret->length += count > 0 ? (size_t)count : 0;
        if (one_line && count > 0 && secret->bytes[secret->length - 1] == '\n')
            return 0;
    }
    return cd_fail(error, "too_large", "%s is over %d KiB, too large for a key or a password", name,
                   CD_SECRET_MAX / 1024);
}

int cd_secret_read(cd_secret *secret, const char *path, const cd_progress *progress,
                   cd_error *error) {
    CD_AUTO_CLOSE int fd = open(path, O_RDONLY | OPEN_FLAGS);
    if (fd < 0)
        return cd_fail_errno(error, "cannot read %s", path);
    return collect(secret, fd, path, progress, error);
}

int cd_secret_prompt(cd_secret *secret, const char *prompt, const cd_progress *progress,
                     cd_error *error) {
    CD_AUTO_CLOSE int fd = open("/dev/tty", O_RDWR | OPEN_FLAGS);
    struct termios before;
    /* Workers block SIGTTOU, so nothing else keeps a background job off the terminal's modes. */
    if (fd < 0 || tcgetpgrp(fd) != getpgrp() || tcgetattr(fd, &before) < 0)
        return cd_fail(error, "no_terminal", "there is no terminal to ask for a password on");
    struct termios hidden = before;
    hidden.c_lflag = (hidden.c_lflag | ICANON) & ~(tcflag_t)(ECHO | ECHONL);
    hidden.c_iflag |= ICRNL;
    int status = tcsetattr(fd, TCSANOW, &hidden) < 0 || cd_write_all(fd, prompt, strlen(prompt)) < 0
                     ? cd_fail_errno(error, "cannot ask on the terminal")
                     : collect(secret, fd, "the terminal", progress, error);
    /* Half a password must not be left for the shell to read. */
    if (status < 0)
        tcflush(fd, TCIFLUSH);
    tcsetattr(fd, TCSANOW, &before);
    cd_write_all(fd, "\n", 1);
    return status;
}

static void append_utf8(cd_secret *text, uint32_t code) {
    static const uint8_t LEADS[] = {0x00, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    if (text->length + (size_t)more >= CD_SECRET_MAX)
        return;
    text->bytes[text->length++] = (char)(LEADS[more] | code >> 6 * more);
    while (more-- > 0)
        text->bytes[text->length++] = (char)(0x80 | (code >> 6 * more & 0x3F));
}

static void from_utf16(cd_secret *secret, bool big_endian) {
    CD_AUTO_WIPE cd_secret text = {0};
    const uint8_t *bytes = (const uint8_t *)secret->bytes;
    uint32_t high = 0;
    for (size_t at = 0; at + 1 < secret->length; at += 2) {
        uint32_t unit = (uint32_t)bytes[at + !big_endian] << 8 | bytes[at + big_endian];
        if ((unit & 0xFC00) == 0xDC00 && high)
            append_utf8(&text, 0x10000 + ((high & 0x3FF) << 10 | (unit & 0x3FF)));
        else if ((unit & 0xFC00) != 0xD800)
            append_utf8(&text, unit);
        high = (unit & 0xFC00) == 0xD800 ? unit : 0;
    }
    *secret = text;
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
