/* load PORT CLIENTS CALLS REQUEST EXPECTED: sends REQUEST CALLS times over CLIENTS connections to
 * the loopback address, and prints the seconds that took. "@@@@@@@@@" in it becomes a new number
 * each time. It fails unless every reply has status 200 and holds EXPECTED. */

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_CLIENTS = 500,
    PATIENCE_MS = 30000,
    DIGITS = 9
};

typedef struct client {
    int fd;
    size_t length;
    char reply[4096];
} client;

static void fail(const char *why, const char *detail) {
    fprintf(stderr, "%s\n%s\n", why, detail);
    exit(1);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void ask(client *self, char *request, char *id, long number) {
    char digits[32];
    snprintf(digits, sizeof digits, "%ld", 100000000 + number);
    memcpy(id, digits, DIGITS);
    self->length = 0;
    if (write(self->fd, request, strlen(request)) != (ssize_t)strlen(request))
        fail("cannot send", "");
}

static int has_whole_reply(client *self) {
    ssize_t count =
        read(self->fd, self->reply + self->length, sizeof self->reply - 1 - self->length);
    if (count <= 0)
        fail("the connection ended", self->reply);
    self->length += (size_t)count;
    self->reply[self->length] = '\0';
    const char *body = strstr(self->reply, "\r\n\r\n");
    const char *length = body ? strcasestr(self->reply, "content-length:") : NULL;
    if (length)
        return (long)strlen(body + 4) >= strtol(strchr(length, ':') + 1, NULL, 10);
    return body && strstr(body, "\r\n0\r\n\r\n");
}

int main(int argc, char **argv) {
    static client clients[MOST_CLIENTS];
    char *id = argc == 6 ? strstr(argv[4], "@@@@@@@@@") : NULL;
    if (!id)
        return 2;
    long count = strtol(argv[2], NULL, 10), calls = strtol(argv[3], NULL, 10), asked = 0;
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtol(argv[1], NULL, 10)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int epoll = epoll_create1(0);
    if (count > MOST_CLIENTS || count > calls)
        return 2;
    for (client *each = clients; each < clients + count; each++) {
        each->fd = socket(AF_INET, SOCK_STREAM, 0);
        if (each->fd < 0 || connect(each->fd, (struct sockaddr *)&address, sizeof address) < 0)
            fail("cannot connect", "");
        epoll_ctl(epoll, EPOLL_CTL_ADD, each->fd, &(struct epoll_event){EPOLLIN, {.ptr = each}});
    }
    double started = now();
    while (asked < count) {
        ask(&clients[asked], argv[4], id, asked);
        asked++;
    }
    for (long answered = 0; answered < calls;) {
        struct epoll_event ready[64];
        int found = epoll_wait(epoll, ready, 64, PATIENCE_MS);
        if (found <= 0)
            fail("no reply came", "");
        for (int i = 0; i < found; i++) {
            client *each = ready[i].data.ptr;
            if (!has_whole_reply(each))
                continue;
            if (strncmp(each->reply, "HTTP/1.1 200", 12) != 0 || !strstr(each->reply, argv[5]))
                fail("a wrong reply", each->reply);
            answered++;
            if (asked < calls)
                ask(each, argv[4], id, asked++);
        }
    }
    printf("%f\n", now() - started);
    return 0;
}
