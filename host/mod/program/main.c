/* cordon-mod: one guest in a process of its own, with its frames on stdin and stdout. The host
 * starts it in a sandbox. Usage: cordon-mod MEMORY_BYTES RUNAWAY_NS */

#include "base/io.h"
#include "mod/data.h"
#include "mod/guest.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    SLICE_NS = 2 * 1000 * 1000,
    USAGE_EVERY_NS = 100 * 1000 * 1000,
    STUCK_SECONDS = 5,
    NICENESS = 5
};

/* Takes no more than the guest is ready for, so that the host sees it fall behind. */
static bool read_frames(cd_guest *guest, bool wait) {
    char bytes[64 << 10];
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    while (!cd_guest_next_frame(guest) && poll(&input, 1, wait ? -1 : 0) > 0) {
        ssize_t count = read(STDIN_FILENO, bytes, sizeof bytes);
        if (count < 0 && errno == EINTR)
            continue;
        if (count <= 0 || !cd_guest_feed(guest, bytes, (size_t)count))
            return false;
    }
    return true;
}

static bool write_frames(cd_guest *guest, cd_buffer *out) {
    size_t start = cd_data_begin(out);
    cd_data_text(out, "usage");
    cd_data_integer(out, guest->cpu_ns);
    cd_data_integer(out, (int64_t)guest->used);
    cd_data_integer(out, (int64_t)guest->peak);
    cd_data_end(out, start);
    if (guest->outbox.length > 0)
        cd_buffer_append(out, guest->outbox.data, guest->outbox.length);
    bool written = !out->failed && cd_write_all(STDOUT_FILENO, out->data, out->length) == 0;
    out->length = guest->outbox.length = 0;
    return written;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    setpriority(PRIO_PROCESS, 0, NICENESS);
    cd_guest *guest = cd_guest_open(NULL, strtoull(argv[1], NULL, 10), strtoll(argv[2], NULL, 10));
    cd_buffer out = {0};
    cd_guest_status status = CD_GUEST_IDLE;
    int64_t reported_ns = 0;
    while (guest && status != CD_GUEST_STOPPED && read_frames(guest, status == CD_GUEST_IDLE)) {
        /* SIGPROF ends the process if a slice is stuck where no hook runs. */
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = STUCK_SECONDS}, NULL);
        status = cd_guest_run(guest, cd_monotonic_ns() + SLICE_NS);
        if (status == CD_GUEST_BUSY && guest->outbox.length == 0 &&
            guest->cpu_ns - reported_ns < USAGE_EVERY_NS)
            continue;
        reported_ns = guest->cpu_ns;
        if (!write_frames(guest, &out))
            break;
    }
    _exit(guest ? 0 : 1);
}
