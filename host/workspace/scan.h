/* Finds what a sandbox changed, by comparing its layer with the source as that is now. */

#ifndef CD_WORKSPACE_SCAN_H
#define CD_WORKSPACE_SCAN_H

#include "base/error.h"
#include "base/progress.h"
#include "workspace/change.h"
#include "workspace/layer.h"
#include "workspace/ledger.h"

enum {
    CD_SCAN_CHANGES = 1000000,
    CD_SCAN_PATH_BYTES = 128 << 20,
};

typedef struct cd_scan {
    const cd_heap *heap;
    cd_progress *progress;
    int source;
    cd_layer *layer;
    bool is_copy;       /* the layer is a whole copy, not an overlay's upper directory */
    int64_t since;      /* the host's changes from this moment on are conflicts */
    cd_ledger baseline; /* the copy as it was made */
    uint64_t stand_in;  /* the inode that stands for hidden files in the copy, or 0 */
    cd_ledger landed;   /* what earlier commits wrote, which is no conflict */
    cd_buffer changes;  /* the result: cd_change, sorted by path */
} cd_scan;

int cd_scan_run(cd_scan *scan, cd_error *error);
void cd_scan_free(cd_scan *scan);

#endif
