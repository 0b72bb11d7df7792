/* Takes the names of local variables and upvalues out of a compiled chunk, and keeps its lines.
 * They are a fifth of what a start must load, and Lua itself can only strip both or neither. */

#ifndef CD_TOOLS_SHORTEN_H
#define CD_TOOLS_SHORTEN_H

#include <stdbool.h>
#include <stdio.h>

/* Returns false if `chunk` is not in the format of Lua 5.4. */
bool cd_shorten_chunk(const char *chunk, size_t length, FILE *out);

#endif
