/* One host's worker threads. libuv's pool is shared by the whole process and has four threads, so
 * a few long copies would stall the embedder's own requests and those of other hosts. */

#ifndef CD_RUNTIME_POOL_H
#define CD_RUNTIME_POOL_H

#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

enum {
    CD_POOL_THREADS = 64
};

typedef struct cd_pool_item {
    struct cd_pool_item *next;
    void (*run)(struct cd_pool_item *item);
    atomic_bool cancelled;
} cd_pool_item;

typedef struct cd_pool {
    pthread_mutex_t lock;
    pthread_cond_t ready;
    cd_pool_item *first, *last; /* waiting for a thread */
    cd_pool_item *finished;
    int waiting, idle, thread_count;
    bool stopping;
    void (*notify)(void *user); /* called on a worker when an item has finished */
    void *user;
    struct cd_pool_thread {
        struct cd_pool *pool;
        pthread_t id;
        cd_pool_item *item;
    } threads[CD_POOL_THREADS];
} cd_pool;

/* Starts no thread: they come on demand. */
void cd_pool_init(cd_pool *pool, void (*notify)(void *user), void *user);
int cd_pool_submit(cd_pool *pool, cd_pool_item *item, cd_error *error);
/* Returns the list of the items that have finished since the last call. */
cd_pool_item *cd_pool_take_finished(cd_pool *pool);
/* Marks every item cancelled and returns once all have run. Later submissions fail. */
void cd_pool_stop(cd_pool *pool);

#endif
