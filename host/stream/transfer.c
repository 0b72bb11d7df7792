/* Moves bytes through descriptors without blocking, even those that other processes share. */

#include "stream/transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TERMINAL_STEP = 128 /* a terminal that polls as writable promises no particular room */
};

static bool is_ready(int fd, short events) {
    int count = poll(&(struct pollfd){.fd = fd, .events = events}, 1, 0);
    if (count == 0)
        errno = EAGAIN;
    return count > 0;
}

static ssize_t read_shared(int fd, void *bytes, size_t length) {
    ssize_t count = recv(fd, bytes, length, MSG_DONTWAIT);
    if (count >= 0 || errno != ENOTSOCK)
        return count;
    return is_ready(fd, POLLIN) ? read(fd, bytes, length) : -1;
}

ssize_t cd_transfer_read(int fd, bool shared, void *bytes, size_t length) {
    ssize_t count;
    do
        count = shared ? read_shared(fd, bytes, length) : read(fd, bytes, length);
    while (count < 0 && errno == EINTR);
    if (count < 0 && errno == EIO) {
        if (isatty(fd))
            return 0;
        errno = EIO;
    }
    return count;
}

/* Sends `bytes`, or else splices from `pipe`. SIGPIPE goes to the thread that wrote, so it can be
 * held back there and taken before anyone sees it. One that was pending already is the embedder's,
 * and stays. */
static ssize_t send_quietly(int fd, const void *bytes, int pipe, size_t length) {
    sigset_t pipe_only;
    sigset_t before;
    sigset_t pending;
    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_only, &before);
    bool was_pending = sigismember(&before, SIGPIPE) && sigpending(&pending) == 0 &&
                       sigismember(&pending, SIGPIPE);
    ssize_t count = pipe < 0 ? write(fd, bytes, length)
                             : splice(pipe, NULL, fd, NULL, length, SPLICE_F_NONBLOCK);
    int number = errno;
    /* A splice can meet the closed end after some of its bytes have gone. */
    bool broken = count < 0 ? number == EPIPE : pipe >= 0 && (size_t)count < length;
    if (broken && !was_pending)
        sigtimedwait(&pipe_only, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = number;
    return count;
}

static ssize_t write_quietly(int fd, const void *bytes, size_t length) {
    return send_quietly(fd, bytes, -1, length);
}

ssize_t cd_transfer_splice(int pipe, int fd, size_t length) {
    return send_quietly(fd, NULL, pipe, length);
}

static ssize_t write_shared(int fd, const void *bytes, size_t length) {
    ssize_t count = send(fd, bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0 || errno != ENOTSOCK)
        return count;
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -1;
    size_t step = length;
    if (S_ISFIFO(status.st_mode))
        step = PIPE_BUF;
    else if (S_ISCHR(status.st_mode) && isatty(fd))
        step = TERMINAL_STEP;
    return is_ready(fd, POLLOUT) ? write_quietly(fd, bytes, length < step ? length : step) : -1;
}

ssize_t cd_transfer_write(int fd, bool shared, const void *bytes, size_t length) {
    ssize_t count;
    do
        count = shared ? write_shared(fd, bytes, length) : write_quietly(fd, bytes, length);
    while (count < 0 && errno == EINTR);
    return count;
}

/* A file has an offset to share, and opening a terminal's master again makes a new terminal. A
 * named pipe that is opened again for reading can miss the end of its writer. */
static bool can_reopen(int fd, bool writing) {
    struct stat status;
    int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
    if (fstat(fd, &status) < 0 || mode == (writing ? O_RDONLY : O_WRONLY))
        return false;
    if (S_ISFIFO(status.st_mode))
        return writing;
    return S_ISCHR(status.st_mode) && isatty(fd) && ioctl(fd, TIOCGPTN, &(unsigned){0}) < 0;
}

int cd_transfer_adopt(int inherited, bool writing, bool *shared) {
    if (can_reopen(inherited, writing)) {
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", inherited);
        int fd = open(path, (writing ? O_WRONLY : O_RDONLY) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (fd >= 0) {
            *shared = false;
            return fd;
        }
    }
    *shared = true;
    return fcntl(inherited, F_DUPFD_CLOEXEC, 3);
}
