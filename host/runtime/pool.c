/* Runs queued items on threads that start on demand. */

#include "runtime/pool.h"

#include "base/thread.h"
#include "runtime/locale.h"

#include <errno.h>

void cd_pool_init(cd_pool *pool, void (*notify)(void *user), void *user) {
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->ready, NULL);
    pool->notify = notify;
    pool->user = user;
}

static void *serve(void *argument) {
    struct cd_pool_thread *self = argument;
    cd_pool *pool = self->pool;
    uselocale(cd_plain_locale());
    pthread_mutex_lock(&pool->lock);
    while (pool->first || !pool->stopping) {
        cd_pool_item *item = pool->first;
        if (!item) {
            pool->idle++;
            pthread_cond_wait(&pool->ready, &pool->lock);
            pool->idle--;
            continue;
        }
        pool->first = item->next;
        pool->waiting--;
        self->item = item;
        pthread_mutex_unlock(&pool->lock);
        item->run(item);
        pthread_mutex_lock(&pool->lock);
        self->item = NULL;
        item->next = pool->finished;
        pool->finished = item;
        pool->notify(pool->user);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* Returns 0 when some thread will get to one more item. */
static int ensure_thread(cd_pool *pool) {
    if (pool->stopping)
        return ECANCELED;
    if (pool->waiting < pool->idle || pool->thread_count == CD_POOL_THREADS)
        return 0;
    struct cd_pool_thread *thread = &pool->threads[pool->thread_count];
    thread->pool = pool;
    int failure = cd_thread_start(&thread->id, serve, thread);
    if (!failure)
        pool->thread_count++;
    return pool->thread_count > 0 ? 0 : failure;
}

int cd_pool_submit(cd_pool *pool, cd_pool_item *item, cd_error *error) {
    pthread_mutex_lock(&pool->lock);
    int failure = ensure_thread(pool);
    if (!failure) {
        item->next = NULL;
        *(pool->first ? &pool->last->next : &pool->first) = item;
        pool->last = item;
        pool->waiting++;
        pthread_cond_signal(&pool->ready);
    }
    pthread_mutex_unlock(&pool->lock);
    errno = failure;
    return failure ? cd_fail_errno(error, "cannot start a worker thread") : 0;
}

cd_pool_item *cd_pool_take_finished(cd_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    cd_pool_item *items = pool->finished;
    pool->finished = NULL;
    pthread_mutex_unlock(&pool->lock);
    return items;
}

void cd_pool_stop(cd_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    for (cd_pool_item *item = pool->first; item; item = item->next)
        item->cancelled = true;
    for (int i = 0; i < pool->thread_count; i++)
        if (pool->threads[i].item)
            pool->threads[i].item->cancelled = true;
    pthread_cond_broadcast(&pool->ready);
    pthread_mutex_unlock(&pool->lock);
    while (pool->thread_count > 0)
        pthread_join(pool->threads[--pool->thread_count].id, NULL);
}
