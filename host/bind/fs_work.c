/* cordon.core.fs_work: the calls on files that can take long, each as work for a worker. */

#include "base/io.h"
#include "base/names.h"
#include "files/contents.h"
#include "files/open.h"
#include "files/remove.h"
#include "runtime/bind.h"
#include "runtime/descriptor.h"
#include "runtime/work.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_LISTING_BYTES = 64 << 20
};

typedef struct file_work {
    cd_work work;
    cd_file_source source;
    cd_file_target target;
    const char *bytes;
    size_t length;
    bool recursive;
    cd_buffer result;
    cd_buffer order; /* of a listing: pointers into `result` */
} file_work;

static void release(cd_work *work) {
    file_work *self = (file_work *)work;
    cd_close(&self->source.fd);
    cd_close(&self->target.beneath);
    cd_buffer_free(&self->result);
    cd_buffer_free(&self->order);
}

static file_work *new_work(lua_State *L, const cd_work_type *type) {
    file_work *self = cd_work_new(L, type, sizeof *self);
    self->source.fd = self->target.beneath = -1;
    self->result.heap = self->order.heap = self->work.heap;
    return self;
}

/* Reads the arguments (path, limit, beneath), and opens the file. */
static int open_source(lua_State *L, file_work *self, struct stat *status) {
    cd_file_source *source = &self->source;
    source->path = cd_check_text(L, 1);
    source->limit = luaL_checkinteger(L, 2);
    int beneath = lua_isnil(L, 3) ? -1 : cd_descriptor_check(L, 3)->fd;
    source->fd = cd_file_open_regular(beneath, source->path, status, &self->work.error);
    source->size = source->fd < 0 ? 0 : status->st_size;
    return source->fd;
}

/* Reads the arguments (path, options, beneath), which start at `at`. */
static int read_target(lua_State *L, file_work *self, int at) {
    cd_file_target *target = &self->target;
    target->path = cd_check_text(L, at);
    luaL_checktype(L, at + 1, LUA_TTABLE);
    target->mode = (int)cd_field_integer(L, at + 1, "mode", -1);
    target->exclusive = cd_field_boolean(L, at + 1, "exclusive");
    target->sync = cd_field_boolean(L, at + 1, "sync");
    if (lua_isnil(L, at + 2))
        return 0;
    target->beneath = fcntl(cd_descriptor_check(L, at + 2)->fd, F_DUPFD_CLOEXEC, 0);
    if (target->beneath < 0)
        return cd_fail_errno(&self->work.error, "cannot write %s", target->path);
    return 0;
}

/* Gives the work and the size of its source, or the failure to prepare it. */
static int push_prepared(lua_State *L, file_work *self, bool prepared) {
    if (!prepared) {
        release(&self->work);
        return cd_push_failure(L, &self->work.error);
    }
    lua_pushinteger(L, self->source.size);
    return 2;
}

static int run_read(cd_work *work) {
    file_work *self = (file_work *)work;
    return cd_file_read(&self->source, &self->result, &work->progress, &work->error);
}

static int push_bytes(lua_State *L, cd_work *work) {
    file_work *self = (file_work *)work;
    lua_pushlstring(L, self->result.data, self->result.length);
    return 1;
}

/* read(path, limit, beneath) */
static int work_read(lua_State *L) {
    static const cd_work_type type = {run_read, push_bytes, release};
    lua_settop(L, 3);
    file_work *self = new_work(L, &type);
    struct stat status;
    return push_prepared(L, self, open_source(L, self, &status) >= 0);
}

static int run_write(cd_work *work) {
    file_work *self = (file_work *)work;
    return cd_file_write(&self->target, self->bytes, self->length, &work->progress, &work->error);
}

/* write(bytes, path, options, beneath) */
static int work_write(lua_State *L) {
    static const cd_work_type type = {run_write, NULL, release};
    lua_settop(L, 4);
    luaL_checktype(L, 1, LUA_TSTRING);
    luaL_checktype(L, 2, LUA_TSTRING);
    file_work *self = new_work(L, &type);
    self->bytes = lua_tolstring(L, 1, &self->length);
    self->source.size = (int64_t)self->length;
    return push_prepared(L, self, read_target(L, self, 2) == 0);
}

static int run_copy(cd_work *work) {
    file_work *self = (file_work *)work;
    return cd_file_copy(&self->source, &self->target, &work->progress, &work->error);
}

/* copy(from, limit, from_beneath, to, options, to_beneath) */
static int work_copy(lua_State *L) {
    static const cd_work_type type = {run_copy, NULL, release};
    lua_settop(L, 6);
    luaL_checktype(L, 4, LUA_TSTRING);
    file_work *self = new_work(L, &type);
    struct stat status;
    bool prepared = read_target(L, self, 4) == 0 && open_source(L, self, &status) >= 0;
    if (prepared && self->target.mode < 0)
        self->target.mode = (int)(status.st_mode & 0777);
    return push_prepared(L, self, prepared);
}

static int run_remove(cd_work *work) {
    file_work *self = (file_work *)work;
    return cd_file_remove(self->target.path, self->recursive, work->heap, &work->progress,
                          &work->error);
}

/* remove(path, recursive) */
static int work_remove(lua_State *L) {
    static const cd_work_type type = {run_remove, NULL, release};
    const char *path = cd_check_text(L, 1);
    bool recursive = lua_toboolean(L, 2);
    file_work *self = new_work(L, &type);
    self->target.path = path;
    self->recursive = recursive;
    return 1;
}

static int run_sync(cd_work *work) {
    file_work *self = (file_work *)work;
    /* EINVAL is a pipe or a terminal, which has nothing to put on disk. */
    if (fsync(self->source.fd) < 0 && errno != EINVAL)
        return cd_fail_errno(&work->error, "cannot write %s", self->source.path);
    return 0;
}

/* sync(descriptor, path) */
static int work_sync(lua_State *L) {
    static const cd_work_type type = {run_sync, NULL, release};
    int fd = cd_descriptor_check(L, 1)->fd;
    const char *path = cd_check_text(L, 2);
    file_work *self = new_work(L, &type);
    self->source.path = path;
    self->source.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return self->source.fd < 0 ? cd_push_errno(L, "write", path) : 1;
}

static int compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static int read_names(file_work *self) {
    CD_NAMES(names, self->source.fd, 16 << 10);
    for (const struct dirent64 *entry; (entry = cd_names_next(&names));) {
        if (*self->work.progress.cancelled)
            return cd_fail_cancelled(&self->work.error);
        cd_buffer_append(&self->result, entry->d_name, strlen(entry->d_name) + 1);
        if (self->result.length > MAX_LISTING_BYTES)
            return cd_fail(&self->work.error, "too_large", "the names in %s take more than %d MiB",
                           self->source.path, MAX_LISTING_BYTES >> 20);
    }
    return names.failed ? cd_fail_errno(&self->work.error, "cannot list %s", self->source.path) : 0;
}

/* Sorted here, by bytes: Lua compares strings by the embedder's locale. */
static int run_list(cd_work *work) {
    file_work *self = (file_work *)work;
    if (read_names(self) < 0)
        return -1;
    for (size_t at = 0; at < self->result.length;) {
        const char *name = self->result.data + at;
        cd_buffer_append(&self->order, &name, sizeof name);
        at += strlen(name) + 1;
    }
    if (self->result.failed || self->order.failed)
        return cd_fail_memory(&work->error);
    if (self->order.length > 0)
        qsort(self->order.data, self->order.length / sizeof(char *), sizeof(char *), compare_names);
    return 0;
}

static int push_names(lua_State *L, cd_work *work) {
    const cd_buffer *order = &((file_work *)work)->order;
    lua_newtable(L);
    for (size_t i = 0; i < order->length / sizeof(char *); i++) {
        lua_pushstring(L, ((const char **)order->data)[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

/* list(path, beneath) */
static int work_list(lua_State *L) {
    static const cd_work_type type = {run_list, push_names, release};
    const char *path = cd_check_text(L, 1);
    int beneath = lua_isnoneornil(L, 2) ? -1 : cd_descriptor_check(L, 2)->fd;
    file_work *self = new_work(L, &type);
    self->source.path = path;
    self->source.fd = cd_file_open(beneath, path, O_RDONLY | O_DIRECTORY, 0, &self->work.error);
    struct stat status;
    if (self->source.fd >= 0 && fstat(self->source.fd, &status) == 0)
        self->source.size = status.st_size;
    return push_prepared(L, self, self->source.fd >= 0);
}

int cd_open_fs_work(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"read", work_read}, {"write", work_write}, {"copy", work_copy}, {"remove", work_remove},
        {"sync", work_sync}, {"list", work_list},   {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
