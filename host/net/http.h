/* The native extension point "http": an HTTP client that makes progress in steps.
 *
 * No call waits for the network, but one may compute for long (a handshake, a bundle of
 * certificates) and raise SIGPIPE, so all but `parse` belong on a worker, one thread at a time. */

#ifndef CD_NET_HTTP_H
#define CD_NET_HTTP_H

#include "plugin/abi.h"

#include <stdbool.h>
#include <stddef.h>

#define CD_HTTP_HEADER                                                                             \
    { "http", 1 }

typedef struct cd_http_client cd_http_client;
typedef struct cd_http_transfer cd_http_transfer;

typedef struct cd_http_url {
    char whole[8192];
    char scheme[16];
    char host[256]; /* an IPv6 address is in brackets */
    int port;
} cd_http_url;

/* All of it must last until the transfer is stopped. */
typedef struct cd_http_request {
    const char *method;
    const char *url;
    const char *headers; /* lines that each end in a NUL, up to an empty one */
    const char *body;    /* null for none */
    size_t body_length;
    const char *proxy; /* a URL, or null */
    /* "NAME:PORT:ADDRESSES" for the server or proxy, or null when the URL has an address. */
    const char *resolved;
    /* With commas between, and IPv6 in brackets. No other address is dialled. */
    const char *addresses;
    const char *ca_file, *ca_directory; /* null for the system's */
} cd_http_request;

typedef enum cd_http_flow {
    CD_HTTP_TAKEN,
    CD_HTTP_PAUSE, /* the same bytes come again after `resume` */
    CD_HTTP_ABORT
} cd_http_flow;

/* Called during `step` and `resume`. */
typedef struct cd_http_sink {
    void *user;
    /* A line of a response's head. `status` is 0 until the line that ends the final head. */
    cd_http_flow (*head)(void *user, const char *line, size_t length, int status);
    cd_http_flow (*body)(void *user, const char *bytes, size_t length);
    /* `code` is null after a whole response. */
    void (*end)(void *user, const char *code, const char *message);
} cd_http_sink;

typedef struct cd_http_plugin {
    cd_plugin header;
    /* Reads `text`, relative to `base` unless that is null. Returns null, or what is wrong. */
    const char *(*parse)(const char *text, const char *base, cd_http_url *url);

    cd_http_client *(*open)(void);
    /* Readable when `step` has something to do. It is the client's. */
    int (*descriptor)(const cd_http_client *client);
    void (*step)(cd_http_client *client);
    /* Every transfer must have been stopped. */
    void (*close)(cd_http_client *client);

    /* Follows no redirect, and sends a request that has a body at most once. */
    cd_http_transfer *(*start)(cd_http_client *client, const cd_http_request *request,
                               const cd_http_sink *sink);
    void (*resume)(cd_http_transfer *transfer);
    /* Frees the transfer, whether or not it has ended. */
    void (*stop)(cd_http_transfer *transfer);
} cd_http_plugin;

#endif
