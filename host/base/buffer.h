/* A growing run of bytes, also used as an array of structs. Start one as `{.heap = heap}`. */

#ifndef CD_BASE_BUFFER_H
#define CD_BASE_BUFFER_H

#include "base/heap.h"

#include <stdbool.h>

typedef struct cd_buffer {
    const cd_heap *heap;
    char *data;
    size_t length;
    size_t capacity;
    bool failed; /* sticks after a refused allocation, so that a run of appends needs one check */
} cd_buffer;

/* Returns room for `extra` bytes after the current length, which it leaves as it is, or NULL. */
void *cd_buffer_reserve(cd_buffer *buffer, size_t extra);
bool cd_buffer_append(cd_buffer *buffer, const void *bytes, size_t length);
void cd_buffer_free(cd_buffer *buffer);

#endif
