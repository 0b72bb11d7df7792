/* The host's side of HTTP transfers: what has arrived, and what its reader wants next.
 *
 * A worker has all of this during `cd_exchanges_step`, and the loop has it at any other time. */

#ifndef CD_NET_EXCHANGE_H
#define CD_NET_EXCHANGE_H

#include "base/buffer.h"
#include "base/error.h"
#include "net/http.h"

typedef struct cd_exchange {
    struct cd_exchange *next;
    long long id;
    cd_http_request request;
    cd_http_transfer *transfer;
    cd_buffer head, body;
    size_t head_bytes; /* with those of interim responses */
    int status;        /* 0 until the head is whole */
    bool held;         /* the reader has enough for now */
    bool paused, ended;
    bool dropped; /* the next step frees it */
    cd_error error;
} cd_exchange;

typedef struct cd_exchanges {
    const cd_heap *heap;
    const cd_http_plugin *plugin;
    cd_http_client *client;
    cd_exchange *first;
} cd_exchanges;

int cd_exchanges_open(cd_exchanges *self, const char *private_dir, cd_error *error);
/* The next step starts it. Returns NULL without memory. */
cd_exchange *cd_exchanges_add(cd_exchanges *self, long long id, const cd_http_request *request);
void cd_exchanges_step(cd_exchanges *self);
void cd_exchanges_close(cd_exchanges *self);

#endif
