/* Feeds an open file to a digest, a piece at a time. */

#ifndef CD_CRYPTO_SOURCE_H
#define CD_CRYPTO_SOURCE_H

#include "base/error.h"
#include "base/progress.h"

#include <stddef.h>
#include <stdint.h>

/* Zero is the default for every field but the first two. */
typedef struct cd_source {
    int fd;                /* read from its current position */
    const char *name;      /* for messages */
    cd_progress *progress; /* polled for cancellation, and `done` grows by the bytes read */
    /* Stop after this many bytes, and not at the end of the file. A caller that knows the size
     * saves a read, and is not held up by a file that keeps growing. */
    int64_t length;
} cd_source;

typedef void cd_consumer(void *user, const void *bytes, size_t length);

/* Returns the bytes read, or -1. It takes 64 KiB of stack. */
int64_t cd_source_drain(const cd_source *source, cd_consumer *consume, void *user, cd_error *error);

#endif
