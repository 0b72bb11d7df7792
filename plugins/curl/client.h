/* What the files of the libcurl plugin share. net/http.h describes each function. */

#ifndef CD_CURL_CLIENT_H
#define CD_CURL_CLIENT_H

#include "net/http.h"

#include <curl/curl.h>

struct cd_http_client {
    CURLM *multi;
    int events; /* an epoll over libcurl's sockets and the timer */
    int timer;
};

cd_http_client *cd_curl_open(void);
int cd_curl_descriptor(const cd_http_client *client);
void cd_curl_step(cd_http_client *client);
void cd_curl_close(cd_http_client *client);

cd_http_transfer *cd_curl_start(cd_http_client *client, const cd_http_request *request,
                                const cd_http_sink *sink);
void cd_curl_resume(cd_http_transfer *transfer);
void cd_curl_stop(cd_http_transfer *transfer);
/* Tells the transfer's sink how it ended. */
void cd_curl_finish(cd_http_transfer *transfer, CURLcode result);

#endif
