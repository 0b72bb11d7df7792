/* The frames that carry data between the host and a mod: a 32-bit length, then tagged values.
 * Data has the shape of JSON, but its strings are bytes. Both ends are one build on one machine,
 * so the format is private and numbers are in the machine's byte order. */

#ifndef CD_MOD_DATA_H
#define CD_MOD_DATA_H

#include "base/buffer.h"

#include <lua.h>
#include <stdint.h>

enum {
    CD_DATA_HEADER = sizeof(uint32_t),
    CD_DATA_MOST_BYTES = 32 << 20,
    CD_DATA_MOST_VALUES = 100000,
    CD_DATA_MOST_DEPTH = 64
};

/* Appends a frame of the values from `first` to the top. A table whose metatable is at `array` is
 * a list even when empty. Returns NULL, or what is wrong, with `out` as it was. It runs no
 * metamethod and never raises. */
const char *cd_data_pack(lua_State *L, int first, int array, cd_buffer *out);
/* Pushes the values of a whole frame and returns their count, or -1 if it is malformed. */
int cd_data_unpack(lua_State *L, const char *frame, size_t size, int array);
/* The size of the frame that `bytes` starts with, or 0 if some of it is yet to come. */
size_t cd_data_frame(const char *bytes, size_t length);

/* Frames made without Lua: `begin` gives what `end` takes. */
size_t cd_data_begin(cd_buffer *out);
void cd_data_text(cd_buffer *out, const char *text);
void cd_data_integer(cd_buffer *out, int64_t value);
void cd_data_end(cd_buffer *out, size_t start);

#endif
