/* What long work on another thread shares with its owner. */

#ifndef CD_BASE_PROGRESS_H
#define CD_BASE_PROGRESS_H

#include <stdatomic.h>

typedef struct cd_progress {
    const atomic_bool *cancelled; /* the work polls it, and gives up with cd_fail_cancelled */
    atomic_llong done, total;     /* in a unit of the work's choosing; total 0 is unknown */
} cd_progress;

#endif
