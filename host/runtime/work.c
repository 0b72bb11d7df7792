/* The Lua object for work on a worker thread. */

#include "runtime/work.h"

#include "base/io.h"
#include "runtime/bind.h"

#define WORK "cordon.work"

static cd_work *check_state(lua_State *L, unsigned state) {
    cd_work *work = luaL_checkudata(L, 1, WORK);
    luaL_argcheck(L, work->state == state, 1, "the work is in another state");
    return work;
}

static void run_item(cd_pool_item *item) {
    cd_work *work = (cd_work *)item;
    work->status = item->cancelled ? cd_fail_cancelled(&work->error) : work->type->run(work);
}

/* Something to be rid of, for which nobody waits. */
typedef struct disposal {
    cd_pool_item item;
    const cd_heap *heap;
    int fd;
    void *block;
} disposal;

static void run_disposal(cd_pool_item *item) {
    disposal *self = (disposal *)item;
    cd_close(&self->fd);
    cd_free(self->heap, self->block);
}

static bool dispose_later(cordon_host *host, int fd, void *block) {
    disposal *self = cd_alloc(&host->heap, sizeof *self);
    if (!self)
        return false;
    *self = (disposal){.item.run = run_disposal, .heap = &host->heap, .fd = fd, .block = block};
    cd_error ignored;
    if (cd_pool_submit(&host->pool, &self->item, &ignored) == 0)
        return true;
    cd_free(&host->heap, self);
    return false;
}

void cd_work_close_later(cordon_host *host, int *fd) {
    if (dispose_later(host, *fd, NULL))
        *fd = -1;
}

bool cd_work_free_later(void *host, void *block) {
    return dispose_later(host, -1, block);
}

void cd_work_collect(cordon_host *host) {
    for (cd_pool_item *item = cd_pool_take_finished(&host->pool), *next; item; item = next) {
        next = item->next;
        if (item->run == run_disposal) {
            cd_free(&host->heap, item);
            continue;
        }
        cd_work *work = (cd_work *)item;
        work->state = CD_WORK_FINISHED;
        host->waits--;
        cd_wake_queue(host, &work->wake);
    }
}

static int work_start(lua_State *L) {
    cd_work *work = check_state(L, CD_WORK_NEW);
    work->wake.token = luaL_checkinteger(L, 2);
    lua_pushvalue(L, 1);
    work->anchor = luaL_ref(L, LUA_REGISTRYINDEX);
    if (cd_pool_submit(&work->host->pool, &work->item, &work->error) == 0) {
        work->state = CD_WORK_RUNNING;
        work->host->waits++;
    } else {
        work->status = -1;
        work->state = CD_WORK_FINISHED;
        cd_wake_queue(work->host, &work->wake);
    }
    return 0;
}

static int work_cancel(lua_State *L) {
    cd_work *work = luaL_checkudata(L, 1, WORK);
    work->item.cancelled = true;
    return 0;
}

static int work_progress(lua_State *L) {
    cd_work *work = luaL_checkudata(L, 1, WORK);
    lua_pushinteger(L, work->progress.done);
    lua_pushinteger(L, work->progress.total);
    return 2;
}

static int work_close(lua_State *L) {
    cd_work *work = luaL_checkudata(L, 1, WORK);
    work->item.cancelled = true;
    if (work->state == CD_WORK_RUNNING || work->state == CD_WORK_CLOSED)
        return 0;
    work->state = CD_WORK_CLOSED;
    cd_wake_withdraw(&work->wake);
    luaL_unref(L, LUA_REGISTRYINDEX, work->anchor);
    if (work->type->release)
        work->type->release(work);
    return 0;
}

static int work_result(lua_State *L) {
    cd_work *work = check_state(L, CD_WORK_FINISHED);
    int count = 1;
    if (work->status < 0)
        count = cd_push_failure(L, &work->error);
    else if (work->type->push)
        count = work->type->push(L, work);
    else
        lua_pushboolean(L, true);
    work_close(L);
    return count;
}

static int work_run(lua_State *L) {
    cd_work *work = check_state(L, CD_WORK_NEW);
    run_item(&work->item);
    work->state = CD_WORK_FINISHED;
    return work_result(L);
}

void *cd_work_new(lua_State *L, const cd_work_type *type, size_t size) {
    static const luaL_Reg methods[] = {
        {"start", work_start},
        {"cancel", work_cancel},
        {"progress", work_progress},
        {"result", work_result},
        {"run", work_run},
        {"close", work_close},
        {NULL, NULL},
    };
    int arguments = lua_gettop(L);
    cd_work *work = cd_new_object(L, WORK, size, arguments, methods);
    work->type = type;
    work->host = cd_host_of(L);
    work->heap = &work->host->heap;
    work->item.run = run_item;
    work->progress.cancelled = &work->item.cancelled;
    work->anchor = LUA_NOREF;
    for (int i = 1; i <= arguments; i++) {
        lua_pushvalue(L, i);
        lua_setiuservalue(L, -2, i);
    }
    return work;
}
