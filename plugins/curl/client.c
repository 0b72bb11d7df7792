/* Gathers libcurl's sockets and its timer behind one descriptor. */

#include "client.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    EVENTS_PER_ROUND = 32,
    ROUNDS_PER_STEP = 16,
    IDLE_CONNECTIONS = 8
};

static int on_socket(CURL *easy, curl_socket_t fd, int wanted, void *user, void *unused) {
    (void)easy;
    (void)unused;
    const cd_http_client *client = user;
    struct epoll_event event = {.data.fd = fd};
    event.events = (wanted & CURL_POLL_IN ? EPOLLIN : 0) | (wanted & CURL_POLL_OUT ? EPOLLOUT : 0);
    if (wanted == CURL_POLL_REMOVE)
        epoll_ctl(client->events, EPOLL_CTL_DEL, fd, NULL);
    else if (epoll_ctl(client->events, EPOLL_CTL_MOD, fd, &event) < 0)
        return epoll_ctl(client->events, EPOLL_CTL_ADD, fd, &event);
    return 0;
}

static int on_timer(CURLM *multi, long milliseconds, void *user) {
    (void)multi;
    const cd_http_client *client = user;
    struct itimerspec when = {0};
    if (milliseconds > 0)
        when.it_value = (struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000};
    /* An absolute time in the past is ready at once, where a relative zero would disarm. */
    if (milliseconds == 0)
        when.it_value.tv_nsec = 1;
    return timerfd_settime(client->timer, milliseconds == 0 ? TFD_TIMER_ABSTIME : 0, &when, NULL);
}

static void start_library(void) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

cd_http_client *cd_curl_open(void) {
    /* Before 7.84 two threads may not start libcurl together. */
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    cd_http_client *client = calloc(1, sizeof *client);
    if (!client)
        return NULL;
    client->events = epoll_create1(EPOLL_CLOEXEC);
    client->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    client->multi = curl_multi_init();
    struct epoll_event event = {.events = EPOLLIN, .data.fd = client->timer};
    if (!client->multi || epoll_ctl(client->events, EPOLL_CTL_ADD, client->timer, &event) < 0) {
        cd_curl_close(client);
        return NULL;
    }
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long)IDLE_CONNECTIONS);
    return client;
}

int cd_curl_descriptor(const cd_http_client *client) {
    return client->events;
}

static void act(cd_http_client *client, const struct epoll_event *event) {
    int running;
    uint64_t expirations;
    if (event->data.fd != client->timer) {
        int ready = (event->events & (EPOLLIN | EPOLLHUP) ? CURL_CSELECT_IN : 0) |
                    (event->events & EPOLLOUT ? CURL_CSELECT_OUT : 0) |
                    (event->events & EPOLLERR ? CURL_CSELECT_ERR : 0);
        curl_multi_socket_action(client->multi, event->data.fd, ready, &running);
    } else if (read(client->timer, &expirations, sizeof expirations) > 0) {
        curl_multi_socket_action(client->multi, CURL_SOCKET_TIMEOUT, 0, &running);
    }
}

void cd_curl_step(cd_http_client *client) {
    struct epoll_event events[EVENTS_PER_ROUND];
    for (int round = 0, count = 1; round < ROUNDS_PER_STEP && count > 0; round++) {
        count = epoll_wait(client->events, events, EVENTS_PER_ROUND, 0);
        for (int i = 0; i < count; i++)
            act(client, &events[i]);
    }
    int left;
    for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &left));) {
        char *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        if (message->msg == CURLMSG_DONE)
            cd_curl_finish((void *)transfer, message->data.result);
    }
}

void cd_curl_close(cd_http_client *client) {
    curl_multi_cleanup(client->multi);
    if (client->events >= 0)
        close(client->events);
    if (client->timer >= 0)
        close(client->timer);
    free(client);
}
