/* Routes allocation to the embedder's allocator or the C library's. */

#include "base/heap.h"

#include <stdlib.h>
#include <string.h>

void *cd_resize(const cd_heap *heap, void *block, size_t size) {
    if (size == 0)
        size = 1;
    return heap && heap->resize ? heap->resize(heap->user, block, size) : realloc(block, size);
}

void cd_free(const cd_heap *heap, void *block) {
    if (!block)
        return;
    if (heap && heap->resize)
        heap->resize(heap->user, block, 0);
    else
        free(block);
}

void *cd_alloc(const cd_heap *heap, size_t size) {
    void *block = cd_resize(heap, NULL, size);
    return block ? memset(block, 0, size) : NULL;
}

char *cd_strdup(const cd_heap *heap, const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = cd_resize(heap, NULL, size);
    return copy ? memcpy(copy, text, size) : NULL;
}
