/* Walks the output of lua_dump, copying all but two of its lists. */

#include "shorten.h"

#include <lua.h>
#include <stdint.h>

enum {
    HEADER_SIZE = 15 + sizeof(lua_Integer) + sizeof(lua_Number) + 1,
    FORMAT_VERSION = 0x54,
    LAST_BYTE = 0x80, /* of a count, whose other bits come seven at a time */
    TYPE_MASK = 0x0f,
    FLOAT_TAG = LUA_TNUMBER | 1 << 4,
};

typedef struct reader {
    const unsigned char *at, *end;
    FILE *out; /* null while it passes over something */
    bool failed;
} reader;

static void copy(reader *from, size_t length) {
    from->failed |= length > (size_t)(from->end - from->at);
    if (from->failed)
        return;
    if (from->out)
        fwrite(from->at, 1, length, from->out);
    from->at += length;
}

static unsigned copy_byte(reader *from) {
    copy(from, 1);
    return from->failed ? LAST_BYTE : from->at[-1];
}

static size_t copy_count(reader *from) {
    size_t count = 0;
    for (unsigned byte = 0; !(byte & LAST_BYTE); count = count << 7 | (byte & ~LAST_BYTE))
        byte = copy_byte(from);
    return count;
}

static void copy_string(reader *from) {
    size_t size = copy_count(from);
    copy(from, size > 0 ? size - 1 : 0);
}

static void copy_constant(reader *from) {
    unsigned tag = copy_byte(from);
    if ((tag & TYPE_MASK) == LUA_TNUMBER)
        copy(from, tag == FLOAT_TAG ? sizeof(lua_Number) : sizeof(lua_Integer));
    else if ((tag & TYPE_MASK) == LUA_TSTRING)
        copy_string(from);
}

/* Writes an empty list in place of one whose entries are a name and `counts` numbers. */
static void drop_names(reader *from, int counts) {
    FILE *out = from->out;
    from->out = NULL;
    for (size_t left = copy_count(from); left > 0; left--) {
        copy_string(from);
        for (int i = 0; i < counts; i++)
            copy_count(from);
    }
    from->out = out;
    fputc(LAST_BYTE, out);
}

static void copy_function(reader *from) {
    copy_string(from); /* its source, then its first and last lines */
    copy_count(from);
    copy_count(from);
    copy(from, 3);
    copy(from, copy_count(from) * sizeof(uint32_t)); /* instructions */
    for (size_t left = copy_count(from); left > 0; left--)
        copy_constant(from);
    copy(from, copy_count(from) * 3); /* upvalues */
    for (size_t left = copy_count(from); left > 0; left--)
        copy_function(from);
    copy(from, copy_count(from)); /* relative lines, then pairs for absolute ones */
    for (size_t left = 2 * copy_count(from); left > 0; left--)
        copy_count(from);
    drop_names(from, 2);
    drop_names(from, 0);
}

bool cd_shorten_chunk(const char *chunk, size_t length, FILE *out) {
    reader from = {(const unsigned char *)chunk, (const unsigned char *)chunk + length, out, false};
    if (length < HEADER_SIZE || chunk[sizeof LUA_SIGNATURE - 1] != FORMAT_VERSION)
        return false;
    copy(&from, HEADER_SIZE);
    copy_function(&from);
    return !from.failed && from.at == from.end;
}
