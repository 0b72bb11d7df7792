/* cordon.core.snapshot: trees as Lua objects, and the work that makes, checks and stores them. */

#include "base/io.h"
#include "files/contents.h"
#include "files/open.h"
#include "files/remove.h"
#include "runtime/bind.h"
#include "runtime/crypto.h"
#include "runtime/work.h"
#include "tree/copy.h"
#include "tree/digest.h"
#include "tree/paths.h"
#include "tree/store.h"
#include "tree/verify.h"

#include <fcntl.h>
#include <sodium/utils.h>
#include <string.h>

#define TREE "cordon.tree"

enum {
    MAX_STORED_BYTES = 1 << 30,
    QUICK_STORED_BYTES = 32 * 1024
};

/* One struct serves every kind of work here. */
typedef struct tree_work {
    cd_work work;
    cd_crypto *crypto;
    const char *path, *destination;
    cd_tree *given, *other; /* retained, so that closing their handles meanwhile is safe */
    cd_tree *made;
    cd_buffer records;
    cd_scan_options scan;
    cd_copy_options copy;
    cd_verification check;
    bool hash, contents, quick;
} tree_work;

static cd_tree *check_tree(lua_State *L, int index) {
    cd_tree **handle = luaL_checkudata(L, index, TREE);
    if (!*handle)
        luaL_error(L, "the manifest is closed");
    return *handle;
}

static uint32_t check_index(lua_State *L, const cd_tree *tree) {
    lua_Integer index = luaL_checkinteger(L, 2);
    luaL_argcheck(L, index >= 0 && index < tree->count, 2, "no such entry");
    return (uint32_t)index;
}

static void push_index(lua_State *L, uint32_t index) {
    if (index == CD_NO_ENTRY)
        lua_pushnil(L);
    else
        lua_pushinteger(L, index);
}

static void push_digest(lua_State *L, const cd_tree *tree, uint32_t index) {
    char hex[2 * CD_TREE_DIGEST_BYTES + 1];
    if (tree->flags & CD_TREE_HASHED)
        lua_pushstring(
            L, sodium_bin2hex(hex, sizeof hex, tree->entries[index].digest, CD_TREE_DIGEST_BYTES));
    else
        lua_pushnil(L);
}

static int tree_summary(lua_State *L) {
    const cd_tree *tree = check_tree(L, 1);
    push_digest(L, tree, 0);
    lua_pushinteger(L, tree->count - 1);
    lua_pushinteger(L, tree->bytes);
    return 3;
}

static int tree_find(lua_State *L) {
    push_index(L, cd_tree_find(check_tree(L, 1), cd_check_text(L, 2)));
    return 1;
}

static int tree_next(lua_State *L) {
    const cd_tree *tree = check_tree(L, 1);
    push_index(L, cd_tree_next(tree, check_index(L, tree)));
    return 1;
}

/* Any allocation may run a finalizer that closes the handle, so the tree is looked up after it. */
static int tree_entry(lua_State *L) {
    uint32_t index = check_index(L, check_tree(L, 1));
    size_t length = cd_tree_path_length(check_tree(L, 1), index);
    cd_stamp stamp = check_tree(L, 1)->entries[index].stamp;
    lua_createtable(L, 0, 5);
    luaL_Buffer path;
    char *room = luaL_buffinitsize(L, &path, length);
    cd_tree_write_path(check_tree(L, 1), index, room, length);
    luaL_pushresultsize(&path, length);
    lua_setfield(L, -2, "path");
    cd_set_text(L, "kind", cd_file_kind(stamp.mode));
    push_digest(L, check_tree(L, 1), index);
    lua_setfield(L, -2, "digest");
    if (S_ISLNK(stamp.mode))
        cd_set_text(L, "target", cd_tree_target(check_tree(L, 1), index));
    if (S_ISREG(stamp.mode)) {
        cd_set_integer(L, "size", stamp.size);
        cd_set_boolean(L, "executable", stamp.mode & S_IXUSR);
    }
    return 1;
}

static int tree_stamp(lua_State *L) {
    const cd_tree *tree = check_tree(L, 1);
    uint32_t index = check_index(L, tree);
    cd_stamp stamp = tree->entries[index].stamp;
    bool fresh = cd_tree_is_fresh(tree, index);
    lua_createtable(L, 0, 7);
    cd_set_integer(L, "device", (lua_Integer)stamp.device);
    cd_set_integer(L, "inode", (lua_Integer)stamp.inode);
    cd_set_integer(L, "size", stamp.size);
    cd_set_integer(L, "ctime_ns", stamp.ctime_ns);
    cd_set_integer(L, "mtime_ns", stamp.mtime_ns);
    cd_set_integer(L, "mode", stamp.mode & 07777);
    cd_set_boolean(L, "fresh", fresh);
    return 1;
}

static int tree_close(lua_State *L) {
    cd_tree **handle = luaL_checkudata(L, 1, TREE);
    cd_tree_release(*handle);
    *handle = NULL;
    return 0;
}

/* Pushes the tree that the work made, or false. */
static int push_made(lua_State *L, cd_work *work) {
    static const luaL_Reg methods[] = {
        {"summary", tree_summary},
        {"find", tree_find},
        {"next", tree_next},
        {"entry", tree_entry},
        {"stamp", tree_stamp},
        {"close", tree_close},
        {NULL, NULL},
    };
    tree_work *job = (tree_work *)work;
    if (job->made) {
        *(cd_tree **)cd_new_object(L, TREE, sizeof(cd_tree *), 0, methods) = job->made;
        job->made = NULL;
    } else {
        lua_pushboolean(L, false);
    }
    return 1;
}

static int push_records(lua_State *L, cd_work *work) {
    const cd_buffer *records = &((tree_work *)work)->records;
    lua_pushlstring(L, records->data, records->length);
    return 1;
}

static void release(cd_work *work) {
    tree_work *job = (tree_work *)work;
    cd_tree_release(job->given);
    cd_tree_release(job->other);
    cd_tree_release(job->made);
    cd_buffer_free(&job->records);
}

static tree_work *new_work(lua_State *L, const cd_work_type *type) {
    cd_crypto *crypto = cd_crypto_of(L);
    tree_work *job = cd_work_new(L, type, sizeof *job);
    job->crypto = crypto;
    job->records.heap = job->work.heap;
    return job;
}

static cd_site site_of(tree_work *job, int fd, const char *path) {
    return (cd_site){fd, path, &job->work.progress, &job->work.error};
}

static int open_root(tree_work *job, const char *path) {
    return cd_file_open(-1, path, O_RDONLY | O_DIRECTORY, 0, &job->work.error);
}

static const char *field_list(lua_State *L, int table, const char *name, size_t *length) {
    const char *list =
        lua_getfield(L, table, name) == LUA_TSTRING ? lua_tolstring(L, -1, length) : NULL;
    lua_pop(L, 1);
    return list;
}

/* Takes the path at 1 and the plan at 2, a table that nobody else holds. */
static tree_work *new_scan(lua_State *L, const cd_work_type *type) {
    static const struct {
        const char *name;
        unsigned flag;
    } flags[] = {
        {"gitignore", CD_TREE_GITIGNORE},         {"skip_special", CD_TREE_SKIP_SPECIAL},
        {"list_special", CD_TREE_KEEP_SPECIAL},   {"skip_unreadable", CD_TREE_SKIP_UNREADABLE},
        {"contain_links", CD_TREE_CONTAIN_LINKS}, {"live", CD_TREE_LIVE},
    };
    luaL_checktype(L, 2, LUA_TTABLE);
    tree_work *job = new_work(L, type);
    job->path = cd_check_text(L, 1);
    for (size_t i = 0; i < CD_COUNT(flags); i++)
        job->scan.flags |= cd_field_boolean(L, 2, flags[i].name) ? flags[i].flag : 0;
    job->scan.max_entries = cd_field_integer(L, 2, "max_entries", 0);
    job->scan.max_bytes = cd_field_integer(L, 2, "max_bytes", 0);
    job->scan.exclude = field_list(L, 2, "exclude", &job->scan.exclude_length);
    job->scan.include = field_list(L, 2, "include", &job->scan.include_length);
    job->scan.settle = cd_field_boolean(L, 2, "settle");
    job->hash = cd_field_boolean(L, 2, "hash");
    if (lua_getfield(L, 2, "previous") != LUA_TNIL)
        job->given = cd_tree_retain(check_tree(L, -1));
    lua_pop(L, 1);
    return job;
}

static int take_at(tree_work *job, const cd_site *site, const cd_scan_options *options) {
    job->made = cd_tree_scan(job->work.heap, site, options);
    if (!job->made)
        return -1;
    if (job->hash)
        return cd_tree_hash(job->made, site, &(cd_hashing){job->crypto, job->given, true, false});
    return options->flags & CD_TREE_LIVE ? 0 : cd_tree_check_stamps(job->made, site);
}

static int take_run(cd_work *work) {
    tree_work *job = (tree_work *)work;
    CD_AUTO_CLOSE int fd = open_root(job, job->path);
    cd_site site = site_of(job, fd, job->path);
    return fd < 0 ? -1 : take_at(job, &site, &job->scan);
}

static int take(lua_State *L) {
    static const cd_work_type type = {take_run, push_made, release};
    new_scan(L, &type);
    return 1;
}

static int find_run(cd_work *work) {
    tree_work *job = (tree_work *)work;
    if (take_run(work) < 0)
        return -1;
    cd_site site = site_of(job, -1, job->path);
    return cd_tree_matches(job->made, job->contents, &site, &job->records);
}

static int find(lua_State *L) {
    static const cd_work_type type = {find_run, push_records, release};
    tree_work *job = new_scan(L, &type);
    job->contents = cd_field_boolean(L, 2, "contents");
    return 1;
}

/* The manifest comes from the copy, so it describes the bytes that were written. */
static int copy_into(tree_work *job, const cd_site *from) {
    struct stat status;
    CD_AUTO_CLOSE int to = open(job->destination, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (to < 0 || fstat(to, &status) < 0)
        return cd_fail_errno(from->error, "cannot open %s", job->destination);
    cd_stamp own = cd_stamp_of(&status);
    cd_scan_options options = job->scan;
    options.omit = &own;
    options.settle = false;
    cd_tree *source = cd_tree_scan(job->work.heap, from, &options);
    job->made = source ? cd_tree_copy(source, from, to, job->destination, &job->copy) : NULL;
    cd_tree_release(source);
    if (!job->made || (!job->hash && !job->scan.settle))
        return job->made ? 0 : -1;
    cd_tree_release(job->made);
    cd_site site = site_of(job, to, job->destination);
    return take_at(job, &site, &(cd_scan_options){.settle = job->scan.settle});
}

static int copy_run(cd_work *work) {
    tree_work *job = (tree_work *)work;
    CD_AUTO_CLOSE int fd = open_root(job, job->path);
    if (fd < 0)
        return -1;
    if (mkdir(job->destination, 0700) < 0)
        return cd_fail_errno(&work->error, "cannot create %s", job->destination);
    cd_site from = site_of(job, fd, job->path);
    if (copy_into(job, &from) == 0)
        return 0;
    cd_error ignored;
    cd_file_remove(job->destination, true, work->heap, NULL, &ignored);
    return -1;
}

static int copy(lua_State *L) {
    static const cd_work_type type = {copy_run, push_made, release};
    const char *destination = cd_check_text(L, 3);
    tree_work *job = new_scan(L, &type);
    job->destination = destination;
    job->copy.keep_modes = cd_field_boolean(L, 2, "keep_modes");
    job->copy.keep_times = cd_field_boolean(L, 2, "keep_times");
    job->copy.uid = (uid_t)cd_field_integer(L, 2, "uid", -1);
    job->copy.gid = (gid_t)cd_field_integer(L, 2, "gid", -1);
    job->copy.set_owner = job->copy.uid != (uid_t)-1 || job->copy.gid != (gid_t)-1;
    return 1;
}

static int verify_run(cd_work *work) {
    tree_work *job = (tree_work *)work;
    CD_AUTO_CLOSE int fd = open_root(job, job->path);
    cd_site site = site_of(job, fd, job->path);
    job->check.changes = job->records;
    int status = fd < 0 ? -1 : cd_tree_verify(job->given, &site, &job->check);
    job->records = job->check.changes;
    job->made = job->check.current;
    return status;
}

/* Gives the records of changes, a tree with the present stamps, or false if it is undecided. */
static int verify_push(lua_State *L, cd_work *work) {
    tree_work *job = (tree_work *)work;
    if (job->records.length > 0)
        return push_records(L, work);
    if (!job->made && !job->check.undecided)
        job->made = cd_tree_retain(job->given);
    return push_made(L, work);
}

static int verify(lua_State *L) {
    static const cd_work_type type = {verify_run, verify_push, release};
    const char *path = cd_check_text(L, 2);
    luaL_checktype(L, 3, LUA_TTABLE);
    bool quick = lua_toboolean(L, 4);
    tree_work *job = new_work(L, &type);
    job->given = cd_tree_retain(check_tree(L, 1));
    job->path = path;
    job->check = (cd_verification){
        .crypto = job->crypto,
        .strict = cd_field_boolean(L, 3, "strict"),
        .rehash = cd_field_boolean(L, 3, "rehash"),
        .settle = cd_field_boolean(L, 3, "settle"),
        .quick = quick,
    };
    return 1;
}

static int diff_run(cd_work *work) {
    tree_work *job = (tree_work *)work;
    cd_site site = site_of(job, -1, "");
    return cd_tree_diff(job->given, job->other, &site, &job->records);
}

static int diff(lua_State *L) {
    static const cd_work_type type = {diff_run, push_records, release};
    tree_work *job = new_work(L, &type);
    job->given = cd_tree_retain(check_tree(L, 1));
    job->other = cd_tree_retain(check_tree(L, 2));
    return 1;
}

static int save_run(cd_work *work) {
    tree_work *job = (tree_work *)work;
    cd_file_target target = {.beneath = -1, .path = job->path, .mode = 0600, .sync = true};
    if (cd_tree_encode(job->given, &job->records, &work->error) < 0)
        return -1;
    if (job->records.length > MAX_STORED_BYTES)
        return cd_fail(&work->error, "too_large", "%s would be larger than 1 GiB", job->path);
    return cd_file_write(&target, job->records.data, job->records.length, &work->progress,
                         &work->error);
}

static int save(lua_State *L) {
    static const cd_work_type type = {save_run, NULL, release};
    const char *path = cd_check_text(L, 2);
    tree_work *job = new_work(L, &type);
    job->given = cd_tree_retain(check_tree(L, 1));
    job->path = path;
    return 1;
}

static int load_run(cd_work *work) {
    tree_work *job = (tree_work *)work;
    struct stat status;
    CD_AUTO_CLOSE int fd = cd_file_open_regular(-1, job->path, &status, &work->error);
    if (fd < 0)
        return -1;
    if (job->quick && status.st_size > QUICK_STORED_BYTES)
        return 0;
    cd_file_source source = {fd, job->path, status.st_size, MAX_STORED_BYTES};
    if (cd_file_read(&source, &job->records, &work->progress, &work->error) < 0)
        return -1;
    if (!job->quick)
        cd_crypto_expect(job->crypto, job->records.length / 2);
    job->made = cd_tree_decode(&job->records, job->path, job->crypto, &work->error);
    return job->made ? 0 : -1;
}

static int load(lua_State *L) {
    static const cd_work_type type = {load_run, push_made, release};
    const char *path = cd_check_text(L, 1);
    bool quick = lua_toboolean(L, 2);
    tree_work *job = new_work(L, &type);
    job->path = path;
    job->quick = quick;
    return 1;
}

int cd_open_snapshot(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"take", take}, {"find", find}, {"copy", copy}, {"verify", verify},
        {"diff", diff}, {"save", save}, {"load", load}, {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
