/* relay PORT COUNT: opens COUNT connections to the loopback address, says "connected" on stderr,
 * and joins the first of them to stdin and stdout until the server closes it. */

#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static int pass(int from, int to) {
    static char bytes[1 << 16];
    ssize_t count = read(from, bytes, sizeof bytes);
    for (ssize_t at = 0, sent; at < count; at += sent)
        if ((sent = write(to, bytes + at, (size_t)(count - at))) < 0)
            exit(3);
    return count > 0;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtol(argv[1], NULL, 10)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int first = -1;
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
            return 1;
        first = first < 0 ? fd : first;
    }
    fputs("connected\n", stderr);
    struct pollfd ends[] = {{.fd = 0, .events = POLLIN}, {.fd = first, .events = POLLIN}};
    while (poll(ends, 2, -1) > 0) {
        if (ends[0].revents && !pass(0, first))
            ends[0].fd = -1;
        if (ends[1].revents && !pass(first, 1))
            break;
    }
    fputs("closed\n", stderr);
    while (ends[0].fd == 0 && argv[2][1] && getchar() != EOF)
        continue; /* the other connections stay until stdin ends */
    return 0;
}
