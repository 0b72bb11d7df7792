/* getaddrinfo cannot be interrupted, and a worker is always waited for. So each lookup has a thread
 * of its own, which owns nothing but its end of a socket pair and may outlive its host. */

#include "net/lookup.h"

#include "base/io.h"
#include "base/thread.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

enum {
    MOST_ADDRESSES = 32
};

static void say(int channel, const char *prefix, const char *text) {
    char line[NI_MAXHOST];
    snprintf(line, sizeof line, "%s%.200s\n", prefix, text);
    send(channel, line, strlen(line), MSG_NOSIGNAL);
}

static void *look_up(void *argument) {
    CD_AUTO_CLOSE int channel = (int)(intptr_t)argument;
    char name[NI_MAXHOST] = "";
    if (recv(channel, name, sizeof name - 1, 0) <= 0)
        return NULL;
    struct addrinfo *found = NULL;
    int failure = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure) {
        say(channel, "!", gai_strerror(failure));
        return NULL;
    }
    int count = 0;
    for (struct addrinfo *at = found; at && count < MOST_ADDRESSES; at = at->ai_next, count++)
        if (!getnameinfo(at->ai_addr, at->ai_addrlen, name, sizeof name, NULL, 0, NI_NUMERICHOST))
            say(channel, "", name);
    freeaddrinfo(found);
    return NULL;
}

int cd_lookup_start(const char *name) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return -1;
    pthread_t thread = {0};
    void *argument = (void *)(intptr_t)ends[1]; // NOLINT(performance-no-int-to-ptr)
    int failure = send(ends[0], name, strlen(name), MSG_NOSIGNAL) < 0
                      ? errno
                      : cd_thread_start(&thread, look_up, argument);
    if (failure) {
        cd_close(&ends[0]);
        cd_close(&ends[1]);
        errno = failure;
        return -1;
    }
    pthread_detach(thread);
    return ends[0];
}
