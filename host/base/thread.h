/* Starts threads that leave every signal to the embedder's own. */

#ifndef CD_BASE_THREAD_H
#define CD_BASE_THREAD_H

#include <pthread.h>

/* Returns 0 or an errno value, as pthread_create does. */
int cd_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
