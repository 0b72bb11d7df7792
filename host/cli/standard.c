/* Fills the standard descriptors that are closed, and waits for those that would not block. */

#include "cli/standard.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

static ssize_t write_patiently(void *cookie, const char *bytes, size_t size) {
    int fd = *(int *)cookie;
    size_t done = 0;
    while (done < size) {
        ssize_t count = write(fd, bytes + done, size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            break;
    }
    return (ssize_t)done;
}

/* stdio drops what a full pipe refuses. O_NONBLOCK is shared with the caller, so it must stay. */
static void make_patient(int fd) {
    static int numbers[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
    FILE *file = fopencookie(&numbers[fd], "w", (cookie_io_functions_t){.write = write_patiently});
    if (!file)
        return;
    setvbuf(file, NULL, fd == STDERR_FILENO ? _IONBF : isatty(fd) ? _IOLBF : _IOFBF, BUFSIZ);
    *(fd == STDERR_FILENO ? &stderr : &stdout) = file;
}

bool cd_standard_prepare(void) {
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        int flags = fcntl(fd, F_GETFL);
        /* The next file opened would be taken for a closed one. A write to stdout must still fail.
         * NOLINTNEXTLINE(android-cloexec-open): these three are meant to be inherited */
        if (flags < 0 && open("/dev/null", fd == STDOUT_FILENO ? O_RDONLY : O_RDWR) != fd)
            return false;
        if (flags >= 0 && flags & O_NONBLOCK && fd != STDIN_FILENO)
            make_patient(fd);
    }
    return true;
}
