/* Removes a tree that hostile code may have built. */

#ifndef CD_FILES_REMOVE_H
#define CD_FILES_REMOVE_H

#include "base/error.h"
#include "base/heap.h"
#include "base/progress.h"

#include <stdbool.h>

/* Follows no link and enters no mount. Any depth takes three descriptors and no recursion. It goes
 * on past an entry that resists and reports the first. A path that is absent is a success.
 * `progress` may be null. */
int cd_file_remove(const char *path, bool recursive, const cd_heap *heap, cd_progress *progress,
                   cd_error *error);

#endif
