/* Keeps a queue of bytes in one buffer, whose size follows what the queue holds. */

#include "stream/inbox.h"

#include <string.h>

enum {
    IDLE_CAPACITY = 256 << 10 /* an empty inbox gives back a buffer larger than this */
};

size_t cd_inbox_length(const cd_inbox *inbox) {
    return inbox->bytes.length - inbox->start;
}

const char *cd_inbox_data(const cd_inbox *inbox) {
    return inbox->bytes.data ? inbox->bytes.data + inbox->start : "";
}

bool cd_inbox_push(cd_inbox *inbox, const char *bytes, size_t length) {
    /* Moving only once as much has been taken as is left costs each byte one copy at most. */
    size_t held = cd_inbox_length(inbox);
    if (inbox->start > 0 && inbox->start >= held) {
        memmove(inbox->bytes.data, cd_inbox_data(inbox), held);
        inbox->bytes.length = held;
        inbox->start = 0;
    }
    bool pushed = length == 0 || cd_buffer_append(&inbox->bytes, bytes, length);
    inbox->bytes.failed = false;
    return pushed;
}

void cd_inbox_drop(cd_inbox *inbox, size_t length) {
    inbox->start += length;
    inbox->scanned -= length < inbox->scanned ? length : inbox->scanned;
    if (cd_inbox_length(inbox) == 0 && inbox->bytes.capacity > IDLE_CAPACITY)
        cd_inbox_free(inbox);
}

size_t cd_inbox_line(cd_inbox *inbox) {
    const char *data = cd_inbox_data(inbox);
    size_t length = cd_inbox_length(inbox);
    const char *end = memchr(data + inbox->scanned, '\n', length - inbox->scanned);
    inbox->scanned = end ? (size_t)(end - data) : length;
    return end ? inbox->scanned + 1 : 0;
}

void cd_inbox_free(cd_inbox *inbox) {
    cd_buffer_free(&inbox->bytes);
    inbox->start = inbox->scanned = 0;
}
