/* Grows buffers geometrically. */

#include "base/buffer.h"

#include <stdint.h>
#include <string.h>

void *cd_buffer_reserve(cd_buffer *buffer, size_t extra) {
    if (buffer->failed || extra > SIZE_MAX / 4 - buffer->length) {
        buffer->failed = true;
        return NULL;
    }
    size_t needed = buffer->length + extra;
    if (needed > buffer->capacity || !buffer->data) {
        size_t capacity = buffer->capacity + buffer->capacity / 2 + 64;
        if (capacity < needed)
            capacity = needed;
        char *data = cd_resize(buffer->heap, buffer->data, capacity);
        if (!data) {
            buffer->failed = true;
            return NULL;
        }
        buffer->data = data;
        buffer->capacity = capacity;
    }
    return buffer->data + buffer->length;
}

bool cd_buffer_append(cd_buffer *buffer, const void *bytes, size_t length) {
    void *room = cd_buffer_reserve(buffer, length);
    if (!room)
        return false;
    if (length > 0)
        memcpy(room, bytes, length);
    buffer->length += length;
    return true;
}

void cd_buffer_free(cd_buffer *buffer) {
    cd_free(buffer->heap, buffer->data);
    *buffer = (cd_buffer){.heap = buffer->heap};
}
