/* The methods of a tree in Lua, which address its entries by index. */

#include "runtime/manifest.h"

#include "files/open.h"
#include "runtime/bind.h"

#include <sodium/utils.h>

#define TREE "cordon.tree"

cd_tree *cd_check_tree(lua_State *L, int index) {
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
    const cd_tree *tree = cd_check_tree(L, 1);
    push_digest(L, tree, 0);
    lua_pushinteger(L, tree->count - 1);
    lua_pushinteger(L, tree->bytes);
    return 3;
}

static int tree_find(lua_State *L) {
    push_index(L, cd_tree_find(cd_check_tree(L, 1), cd_check_text(L, 2)));
    return 1;
}

static int tree_next(lua_State *L) {
    const cd_tree *tree = cd_check_tree(L, 1);
    push_index(L, cd_tree_next(tree, check_index(L, tree)));
    return 1;
}

/* Any allocation may run a finalizer that closes the handle, so the tree is looked up after it. */
static int tree_entry(lua_State *L) {
    uint32_t index = check_index(L, cd_check_tree(L, 1));
    size_t length = cd_tree_path_length(cd_check_tree(L, 1), index);
    cd_stamp stamp = cd_check_tree(L, 1)->entries[index].stamp;
    lua_createtable(L, 0, 5);
    luaL_Buffer path;
    char *room = luaL_buffinitsize(L, &path, length);
    cd_tree_write_path(cd_check_tree(L, 1), index, room, length);
    luaL_pushresultsize(&path, length);
    lua_setfield(L, -2, "path");
    cd_set_text(L, "kind", cd_file_kind(stamp.mode));
    push_digest(L, cd_check_tree(L, 1), index);
    lua_setfield(L, -2, "digest");
    if (S_ISLNK(stamp.mode))
        cd_set_text(L, "target", cd_tree_target(cd_check_tree(L, 1), index));
    if (S_ISREG(stamp.mode)) {
        cd_set_integer(L, "size", stamp.size);
        cd_set_boolean(L, "executable", stamp.mode & S_IXUSR);
    }
    return 1;
}

static int tree_stamp(lua_State *L) {
    const cd_tree *tree = cd_check_tree(L, 1);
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

void cd_push_tree(lua_State *L, cd_tree *tree) {
    static const luaL_Reg methods[] = {
        {"summary", tree_summary},
        {"find", tree_find},
        {"next", tree_next},
        {"entry", tree_entry},
        {"stamp", tree_stamp},
        {"close", tree_close},
        {NULL, NULL},
    };
    cd_tree **handle = cd_new_object(L, TREE, sizeof(cd_tree *), 0, methods);
    *handle = cd_tree_retain(tree);
}
