/* The allocator of a host's Lua state. A short run makes some ten thousand small objects, and with
 * malloc's time and page faults that was a tenth of `cordon run`. Lua tells the size of what it
 * frees, so blocks need no header. A freed block is kept for the next of its size. */

#ifndef CD_RUNTIME_SLAB_H
#define CD_RUNTIME_SLAB_H

#include "base/heap.h"

enum {
    CD_SLAB_GRAIN = 16,
    CD_SLAB_CLASSES = 32
};

/* Start one as `{.heap = heap}`. */
typedef struct cd_slab {
    const cd_heap *heap;
    void *unused[CD_SLAB_CLASSES];
    void *chunks;
    char *next, *end;
} cd_slab;

/* A lua_Alloc, whose `user` is the slab. */
void *cd_slab_resize(void *user, void *block, size_t old_size, size_t size);
void cd_slab_free(cd_slab *slab);

#endif
