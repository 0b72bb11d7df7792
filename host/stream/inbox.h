/* A queue of bytes that have arrived and not yet been taken. Start one as `{.bytes.heap = heap}`.
 */

#ifndef CD_STREAM_INBOX_H
#define CD_STREAM_INBOX_H

#include "base/buffer.h"

typedef struct cd_inbox {
    cd_buffer bytes;
    size_t start;
    size_t scanned; /* so many from the start hold no newline, which keeps a long line linear */
} cd_inbox;

size_t cd_inbox_length(const cd_inbox *inbox);
const char *cd_inbox_data(const cd_inbox *inbox);
/* On a refused allocation it returns false, and the inbox is as it was. */
bool cd_inbox_push(cd_inbox *inbox, const char *bytes, size_t length);
void cd_inbox_drop(cd_inbox *inbox, size_t length);
/* The length of the first line with its newline, or 0 while no line is complete. */
size_t cd_inbox_line(cd_inbox *inbox);
void cd_inbox_free(cd_inbox *inbox);

#endif
