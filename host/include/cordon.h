/* cordon: run code that you do not trust from a loop that you own. */

#ifndef CORDON_H
#define CORDON_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CORDON_API __attribute__((visibility("default")))

typedef struct cordon_host cordon_host;

/* Zero means the default for every field. Set `size` to `sizeof(cordon_desc)`. */
typedef struct cordon_desc {
    size_t size;
    /* As realloc, except that size 0 frees. It is called from cordon's worker threads too. */
    void *(*allocate)(void *user, void *block, size_t size);
    void *allocate_user;
} cordon_desc;

/* Returns NULL when memory or descriptors have run out. `desc` may be NULL. */
CORDON_API cordon_host *cordon_open(const cordon_desc *desc);
/* Ends every job and its processes, then frees the host. */
CORDON_API void cordon_close(cordon_host *host);

/* Does pending work for at most about `budget_us`. Returns the count of unfinished jobs. */
CORDON_API int cordon_step(cordon_host *host, int64_t budget_us);

#ifdef __cplusplus
}
#endif

#endif
