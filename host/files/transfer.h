/* Copies the contents of one file to another: by sharing blocks where the file system can, else in
 * the kernel, else by reading and writing. Holes stay holes. */

#ifndef CD_FILES_TRANSFER_H
#define CD_FILES_TRANSFER_H

#include "base/progress.h"

#include <sys/stat.h>

/* The ways that were refused, and are not tried again. Starts zeroed; threads may share one. */
typedef struct cd_transfer {
    atomic_bool no_reflink, no_copy_range;
} cd_transfer;

/* Fills the empty file `to` from the start of `from`, which `status` describes, until its end or
 * about `most` bytes. Returns the length of the copy; or -1 with errno set, to ECANCELED for a
 * cancellation. `progress` may be null. */
off_t cd_transfer_run(cd_transfer *ways, int from, const struct stat *status, int to, off_t most,
                      const cd_progress *progress);

#endif
