/* Reads a tree that a sandbox wrote, whatever permissions it left on it. */

#ifndef CD_WORKSPACE_LAYER_H
#define CD_WORKSPACE_LAYER_H

#include "base/buffer.h"

typedef struct cd_layer {
    int root;           /* not owned */
    cd_buffer unlocked; /* the paths whose modes were widened, each followed by its old mode */
} cd_layer;

/* Opens a file or directory for reading, through no link. "" is the root. Sets errno. */
int cd_layer_open(cd_layer *layer, const char *path, size_t length);
/* Puts back the modes that opening had to widen, since a later command may see them. */
void cd_layer_restore(cd_layer *layer);

#endif
