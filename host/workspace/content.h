/* Compares contents at the cost of the data alone, whatever the holes. Failures return
 * -1 and set errno, to ECANCELED for a cancellation. */

#ifndef CD_WORKSPACE_CONTENT_H
#define CD_WORKSPACE_CONTENT_H

#include "base/progress.h"

#include <stdbool.h>

/* Whether two files of one size hold the same bytes: 1 or 0. */
int cd_same_bytes(int first, int second, const cd_progress *progress);
/* Whether the links called `name` in two directories are known to have one target. */
bool cd_same_target(int first, int second, const char *name);

#endif
