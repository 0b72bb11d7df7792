/* Allocation through the embedder's allocator, from any thread. A null heap is the C library's. */

#ifndef CD_BASE_HEAP_H
#define CD_BASE_HEAP_H

#include <stddef.h>

typedef struct cd_heap {
    /* As realloc, except that size 0 frees. */
    void *(*resize)(void *user, void *block, size_t size);
    void *user;
} cd_heap;

void *cd_alloc(const cd_heap *heap, size_t size); /* zeroed */
void *cd_resize(const cd_heap *heap, void *block, size_t size);
void cd_free(const cd_heap *heap, void *block);
char *cd_strdup(const cd_heap *heap, const char *text);

#endif
