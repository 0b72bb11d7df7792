/* Starts, feeds and ends transfers, and bounds what they gather between two steps. */

#include "net/exchange.h"

#include "plugin/loader.h"

enum {
    HEAD_LIMIT = 64 << 10,
    BODY_PER_STEP = 256 << 10
};

static cd_http_flow on_head(void *user, const char *line, size_t length, int status) {
    cd_exchange *self = user;
    self->head_bytes += length;
    if (self->head_bytes > HEAD_LIMIT) {
        cd_fail(&self->error, "output_limit", "the headers are over the limit of 64 KiB");
        return CD_HTTP_ABORT;
    }
    if (self->status) /* a trailer */
        return CD_HTTP_TAKEN;
    if (!cd_buffer_append(&self->head, line, length)) {
        cd_fail_memory(&self->error);
        return CD_HTTP_ABORT;
    }
    self->status = status;
    return CD_HTTP_TAKEN;
}

static cd_http_flow on_body(void *user, const char *bytes, size_t length) {
    cd_exchange *self = user;
    if (self->held || self->body.length >= BODY_PER_STEP) {
        self->paused = true;
        return CD_HTTP_PAUSE;
    }
    if (length == 0 || cd_buffer_append(&self->body, bytes, length))
        return CD_HTTP_TAKEN;
    cd_fail_memory(&self->error);
    return CD_HTTP_ABORT;
}

static void on_end(void *user, const char *code, const char *message) {
    cd_exchange *self = user;
    self->ended = true;
    if (code && !self->error.code[0])
        cd_fail(&self->error, code, "%s", message);
}

int cd_exchanges_open(cd_exchanges *self, const char *private_dir, cd_error *error) {
    static const cd_plugin wanted = CD_HTTP_HEADER;
    self->plugin = cd_plugin_load(private_dir, "curl", &wanted, error);
    if (!self->plugin)
        return -1;
    self->client = self->plugin->open();
    return self->client ? 0 : cd_fail_errno(error, "cannot start the HTTP client");
}

cd_exchange *cd_exchanges_add(cd_exchanges *self, long long id, const cd_http_request *request) {
    cd_exchange *added = cd_alloc(self->heap, sizeof *added);
    if (!added)
        return NULL;
    added->id = id;
    added->request = *request;
    added->head.heap = added->body.heap = self->heap;
    cd_exchange **last = &self->first;
    while (*last)
        last = &(*last)->next;
    *last = added;
    return added;
}

static void remove_at(cd_exchanges *self, cd_exchange **link) {
    cd_exchange *exchange = *link;
    *link = exchange->next;
    if (exchange->transfer)
        self->plugin->stop(exchange->transfer);
    cd_buffer_free(&exchange->head);
    cd_buffer_free(&exchange->body);
    cd_free(self->heap, exchange);
}

static void advance(cd_exchanges *self, cd_exchange *exchange) {
    if (exchange->ended)
        return;
    if (!exchange->transfer) {
        cd_http_sink sink = {exchange, on_head, on_body, on_end};
        exchange->transfer = self->plugin->start(self->client, &exchange->request, &sink);
        if (!exchange->transfer)
            on_end(exchange, "connection_failed", "libcurl cannot make the request");
    } else if (exchange->paused && !exchange->held) {
        exchange->paused = false;
        self->plugin->resume(exchange->transfer);
    }
}

void cd_exchanges_step(cd_exchanges *self) {
    for (cd_exchange **link = &self->first; *link;) {
        if ((*link)->dropped) {
            remove_at(self, link);
        } else {
            advance(self, *link);
            link = &(*link)->next;
        }
    }
    self->plugin->step(self->client);
}

void cd_exchanges_close(cd_exchanges *self) {
    while (self->first)
        remove_at(self, &self->first);
    if (self->client)
        self->plugin->close(self->client);
    self->client = NULL;
}
