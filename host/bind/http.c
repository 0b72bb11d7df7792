/* cordon.core.http: a client over the libcurl plugin, whose steps run on a worker. */

#include "net/exchange.h"
#include "runtime/bind.h"
#include "runtime/descriptor.h"
#include "runtime/work.h"

#include <fcntl.h>

#define CLIENT "cordon.http"

typedef struct client {
    cd_exchanges exchanges;
    bool busy; /* a work has the exchanges */
} client;

typedef struct client_work {
    cd_work work;
    client *client;
} client_work;

static client *check_idle(lua_State *L) {
    client *self = luaL_checkudata(L, 1, CLIENT);
    luaL_argcheck(L, !self->busy, 1, "a step is under way");
    return self;
}

static client *check_open(lua_State *L) {
    client *self = check_idle(L);
    luaL_argcheck(L, self->exchanges.client, 1, "the client is not open");
    return self;
}

static cd_exchanges *exchanges_of(cd_work *work) {
    return &((client_work *)work)->client->exchanges;
}

static void release(cd_work *work) {
    ((client_work *)work)->client->busy = false;
}

static int push_work(lua_State *L, client *self, const cd_work_type *type) {
    client_work *work = cd_work_new(L, type, sizeof *work);
    work->client = self;
    self->busy = true;
    return 1;
}

static int open_run(cd_work *work) {
    return cd_exchanges_open(exchanges_of(work), work->host->private_dir, &work->error);
}

static int open_push(lua_State *L, cd_work *work) {
    const cd_exchanges *exchanges = exchanges_of(work);
    cd_descriptor *ready = cd_descriptor_new(L);
    ready->fd = fcntl(exchanges->plugin->descriptor(exchanges->client), F_DUPFD_CLOEXEC, 3);
    return ready->fd < 0 ? cd_push_errno(L, "start", "the HTTP client") : 1;
}

static int client_open(lua_State *L) {
    static const cd_work_type type = {open_run, open_push, release};
    client *self = check_idle(L);
    luaL_argcheck(L, !self->exchanges.plugin, 1, "the client has been opened");
    return push_work(L, self, &type);
}

/* client:parse(text, base) touches nothing that a step does. */
static int client_parse(lua_State *L) {
    const client *self = luaL_checkudata(L, 1, CLIENT);
    const char *text = cd_check_text(L, 2);
    const char *base = lua_isnoneornil(L, 3) ? NULL : cd_check_text(L, 3);
    luaL_argcheck(L, self->exchanges.plugin, 1, "the client is not open");
    cd_http_url url;
    const char *fault = self->exchanges.plugin->parse(text, base, &url);
    if (fault) {
        lua_pushnil(L);
        lua_pushstring(L, fault);
        return 2;
    }
    lua_createtable(L, 0, 4);
    cd_set_text(L, "whole", url.whole);
    cd_set_text(L, "scheme", url.scheme);
    cd_set_text(L, "host", url.host);
    cd_set_integer(L, "port", url.port);
    return 1;
}

static const char *field_bytes(lua_State *L, const char *name, size_t *length) {
    const char *bytes =
        lua_getfield(L, 3, name) == LUA_TSTRING ? lua_tolstring(L, -1, length) : NULL;
    lua_pop(L, 1);
    return bytes;
}

/* client:add(id, request). The client holds the table, and so its strings, until it is dropped. */
static int client_add(lua_State *L) {
    client *self = check_open(L);
    lua_Integer id = luaL_checkinteger(L, 2);
    luaL_checktype(L, 3, LUA_TTABLE);
    size_t length = 0;
    cd_http_request request = {
        .method = cd_field_text(L, 3, "method", "GET"),
        .url = cd_field_text(L, 3, "url", ""),
        .headers = field_bytes(L, "headers", &length),
        .proxy = cd_field_text(L, 3, "proxy", NULL),
        .resolved = cd_field_text(L, 3, "resolved", NULL),
        .addresses = cd_field_text(L, 3, "addresses", ""),
        .ca_file = cd_field_text(L, 3, "ca_file", NULL),
        .ca_directory = cd_field_text(L, 3, "ca_directory", NULL),
    };
    request.body = field_bytes(L, "body", &request.body_length);
    luaL_argcheck(L, request.headers && (length == 0 || !request.headers[length - 1]), 3,
                  "each header must end in a NUL");
    lua_getiuservalue(L, 1, 1);
    lua_pushvalue(L, 3);
    lua_rawseti(L, -2, id);
    return cd_exchanges_add(&self->exchanges, id, &request) ? 0
                                                            : luaL_error(L, "not enough memory");
}

static void push_news(lua_State *L, cd_exchange *exchange) {
    lua_createtable(L, 0, 4);
    if (exchange->status && exchange->head.length > 0) {
        cd_set_integer(L, "status", exchange->status);
        lua_pushlstring(L, exchange->head.data, exchange->head.length);
        lua_setfield(L, -2, "head");
        cd_buffer_free(&exchange->head);
    }
    if (exchange->body.length > 0) {
        lua_pushlstring(L, exchange->body.data, exchange->body.length);
        lua_setfield(L, -2, "data");
        cd_buffer_free(&exchange->body);
    }
    cd_set_boolean(L, "paused", exchange->paused);
    cd_set_boolean(L, "ended", exchange->ended);
    if (exchange->error.code[0]) {
        cd_set_text(L, "code", exchange->error.code);
        cd_set_text(L, "message", exchange->error.message);
    }
}

static int step_run(cd_work *work) {
    cd_exchanges_step(exchanges_of(work));
    return 0;
}

/* Gives the news by id, and lets go of the requests that the step has dropped. */
static int step_push(lua_State *L, cd_work *work) {
    lua_getiuservalue(L, 1, 1);
    int owner = lua_gettop(L), before = owner + 1, kept = owner + 2, news = owner + 3;
    lua_getiuservalue(L, owner, 1);
    lua_newtable(L);
    lua_newtable(L);
    for (cd_exchange *exchange = exchanges_of(work)->first; exchange; exchange = exchange->next) {
        lua_rawgeti(L, before, exchange->id);
        lua_rawseti(L, kept, exchange->id);
        push_news(L, exchange);
        lua_rawseti(L, news, exchange->id);
    }
    lua_pushvalue(L, kept);
    lua_setiuservalue(L, owner, 1);
    return 1;
}

/* client:step(wanted) drops each transfer whose id is absent, and holds back those set to false. */
static int client_step(lua_State *L) {
    static const cd_work_type type = {step_run, step_push, release};
    client *self = check_open(L);
    luaL_checktype(L, 2, LUA_TTABLE);
    for (cd_exchange *exchange = self->exchanges.first; exchange; exchange = exchange->next) {
        exchange->dropped = lua_rawgeti(L, 2, exchange->id) == LUA_TNIL;
        exchange->held = !lua_toboolean(L, -1);
        lua_pop(L, 1);
    }
    return push_work(L, self, &type);
}

static int finish_run(cd_work *work) {
    cd_exchanges_close(exchanges_of(work));
    return 0;
}

/* As close, on a worker. */
static int client_finish(lua_State *L) {
    static const cd_work_type type = {finish_run, NULL, release};
    return push_work(L, check_idle(L), &type);
}

static int client_close(lua_State *L) {
    cd_exchanges_close(&check_idle(L)->exchanges);
    return 0;
}

/* A work keeps its client alive, so no worker has one that is collected. */
static int client_collect(lua_State *L) {
    cd_exchanges_close(&((client *)luaL_checkudata(L, 1, CLIENT))->exchanges);
    return 0;
}

static int new_client(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"open", client_open},     {"parse", client_parse},
        {"add", client_add},       {"step", client_step},
        {"finish", client_finish}, {"close", client_close},
        {"__gc", client_collect},  {NULL, NULL},
    };
    client *self = cd_new_object(L, CLIENT, sizeof *self, 1, methods);
    self->exchanges.heap = &cd_host_of(L)->heap;
    lua_newtable(L);
    lua_setiuservalue(L, -2, 1);
    return 1;
}

int cd_open_http(lua_State *L) {
    static const luaL_Reg functions[] = {{"client", new_client}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
