/* Reads, and does not map: a mapped file that shrinks raises SIGBUS in the embedder. */

#include "crypto/source.h"

#include <errno.h>
#include <stdalign.h>
#include <unistd.h>

int64_t cd_source_drain(const cd_source *source, cd_consumer *consume, void *user,
                        cd_error *error) {
    alignas(64) uint8_t piece[64 * 1024];
    cd_progress *progress = source->progress;
    int64_t total = 0, limit = source->length > 0 ? source->length : INT64_MAX;
    while (total < limit) {
        if (progress && progress->cancelled && *progress->cancelled)
            return cd_fail_cancelled(error);
        size_t wanted =
            limit - total < (int64_t)sizeof piece ? (size_t)(limit - total) : sizeof piece;
        ssize_t count = read(source->fd, piece, wanted);
        if (count == 0)
            break;
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return cd_fail_errno(error, "cannot read %s", source->name);
        consume(user, piece, (size_t)count);
        total += count;
        if (progress)
            progress->done += count;
    }
    return total;
}
