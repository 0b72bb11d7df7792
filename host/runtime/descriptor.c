/* Owns a descriptor and turns its readiness into wake-ups. */

#include "runtime/descriptor.h"

#include "base/io.h"
#include "runtime/bind.h"
#include "runtime/work.h"

#include <errno.h>
#include <sys/epoll.h>

#define DESCRIPTOR "cordon.descriptor"

/* Apart from the userdata, because libuv frees a handle later than Lua does. */
struct cd_watcher {
    uv_poll_t poll;
    /* uv_poll_init makes its file non-blocking, so a shared one is watched through this epoll. */
    int proxy;
    int armed; /* the events that the kernel has been asked for */
};

static void on_ready(uv_poll_t *poll, int status, int events);

static int wanted_events(const cd_descriptor *self) {
    return (self->wakes[0].token && !self->wakes[0].next ? UV_READABLE : 0) |
           (self->wakes[1].token && !self->wakes[1].next ? UV_WRITABLE : 0);
}

static void arm(cd_descriptor *self, int events) {
    struct cd_watcher *watcher = self->watcher;
    watcher->armed = events;
    if (events && watcher->proxy >= 0) {
        struct epoll_event wanted = {.events = (events & UV_READABLE ? EPOLLIN : 0) |
                                               (events & UV_WRITABLE ? EPOLLOUT : 0)};
        epoll_ctl(watcher->proxy, EPOLL_CTL_MOD, self->fd, &wanted);
        events = UV_READABLE;
    }
    if (events)
        uv_poll_start(&watcher->poll, events, on_ready);
    else
        uv_poll_stop(&watcher->poll);
}

/* The watcher stays armed when the last waiter leaves, since most come back before the next poll.
 * It is disarmed by the first event that nobody waits for. */
static void update_watch(cd_descriptor *self) {
    int events = wanted_events(self);
    int counted = self->background ? 0 : !!(events & UV_READABLE) + !!(events & UV_WRITABLE);
    self->host->waits += counted - self->counted;
    self->counted = counted;
    if (events && self->watcher && events != self->watcher->armed)
        arm(self, events);
}

static void wake_waiters(cd_descriptor *self, int events) {
    if (self->wakes[0].token && (events & UV_READABLE))
        cd_wake_queue(self->host, &self->wakes[0]);
    if (self->wakes[1].token && (events & UV_WRITABLE))
        cd_wake_queue(self->host, &self->wakes[1]);
    update_watch(self);
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    cd_descriptor *self = poll->data;
    /* On an error libuv has stopped the handle by itself. */
    if (status < 0 || !wanted_events(self))
        arm(self, 0);
    bool both = status < 0 || self->watcher->proxy >= 0;
    wake_waiters(self, both ? UV_READABLE | UV_WRITABLE : events);
}

static void free_watcher(uv_handle_t *handle) {
    cordon_host *host = handle->loop->data;
    cd_free(&host->heap, handle);
}

/* Returns 0 or an errno value. */
static int make_watcher(cd_descriptor *self) {
    struct cd_watcher *watcher = cd_alloc(&self->host->heap, sizeof *watcher);
    if (!watcher)
        return ENOMEM;
    int failure = 0;
    watcher->proxy = self->shared ? epoll_create1(EPOLL_CLOEXEC) : -1;
    if (self->shared && (watcher->proxy < 0 || epoll_ctl(watcher->proxy, EPOLL_CTL_ADD, self->fd,
                                                         &(struct epoll_event){0}) < 0))
        failure = errno;
    if (!failure)
        failure = -uv_poll_init(&self->host->loop, &watcher->poll,
                                self->shared ? watcher->proxy : self->fd);
    if (failure) {
        cd_close(&watcher->proxy);
        cd_free(&self->host->heap, watcher);
        return failure;
    }
    watcher->poll.data = self;
    watcher->armed = 0;
    self->watcher = watcher;
    return 0;
}

/* descriptor:watch(writing, token) asks for one wake-up; token 0 takes the request back. */
static int descriptor_watch(lua_State *L) {
    cd_descriptor *self = luaL_checkudata(L, 1, DESCRIPTOR);
    cd_wake *wake = &self->wakes[lua_toboolean(L, 2)];
    lua_Integer token = luaL_checkinteger(L, 3);
    luaL_argcheck(L, !token || !wake->token, 1, "another task already waits for it");
    int failure = token && self->fd >= 0 && !self->watcher ? make_watcher(self) : 0;
    /* EPERM is a regular file, which is always ready. */
    if (failure && failure != EPERM) {
        errno = failure;
        cd_push_errno(L, "watch", "a descriptor");
        return lua_error(L);
    }
    cd_wake_withdraw(wake);
    wake->token = token;
    if (token && !self->watcher)
        cd_wake_queue(self->host, wake);
    update_watch(self);
    return 0;
}

void cd_descriptor_close(cd_descriptor *descriptor) {
    if (descriptor->fd < 0)
        return;
    wake_waiters(descriptor, UV_READABLE | UV_WRITABLE);
    if (descriptor->watcher) {
        uv_close((uv_handle_t *)&descriptor->watcher->poll, free_watcher);
        cd_close(&descriptor->watcher->proxy);
        descriptor->watcher = NULL;
    }
    /* The command line has no frame to drop, and would only pay for the thread. */
    if (descriptor->heavy && descriptor->host->embed)
        cd_work_close_later(descriptor->host, &descriptor->fd);
    cd_close(&descriptor->fd);
}

static int descriptor_close(lua_State *L) {
    cd_descriptor_close(luaL_checkudata(L, 1, DESCRIPTOR));
    return 0;
}

/* Unlike close, this is the end of the memory that the wake-ups live in. */
static int descriptor_collect(lua_State *L) {
    cd_descriptor *self = luaL_checkudata(L, 1, DESCRIPTOR);
    for (int i = 0; i < 2; i++) {
        cd_wake_withdraw(&self->wakes[i]);
        self->wakes[i].token = 0;
    }
    cd_descriptor_close(self);
    return 0;
}

/* Gives the number, or nil once closed. */
static int descriptor_number(lua_State *L) {
    cd_descriptor *self = luaL_checkudata(L, 1, DESCRIPTOR);
    if (self->fd < 0)
        lua_pushnil(L);
    else
        lua_pushinteger(L, self->fd);
    return 1;
}

cd_descriptor *cd_descriptor_new(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"watch", descriptor_watch},
        {"number", descriptor_number},
        {"close", descriptor_close},
        {"__gc", descriptor_collect},
        {NULL, NULL},
    };
    cd_descriptor *self = cd_new_object(L, DESCRIPTOR, sizeof *self, 0, methods);
    self->fd = -1;
    self->host = cd_host_of(L);
    return self;
}

cd_descriptor *cd_descriptor_check(lua_State *L, int index) {
    cd_descriptor *self = luaL_checkudata(L, index, DESCRIPTOR);
    luaL_argcheck(L, self->fd >= 0, index, "the descriptor is closed");
    return self;
}
