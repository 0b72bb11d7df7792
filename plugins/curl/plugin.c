/* The table of the libcurl plugin, and its reading of URLs. */

#include "client.h"

#include <stdio.h>
#include <stdlib.h>

static CURLUcode copy_part(CURLU *parsed, CURLUPart part, unsigned flags, char *to, size_t size) {
    char *text = NULL;
    CURLUcode status = curl_url_get(parsed, part, &text, flags);
    if (!status && (size_t)snprintf(to, size, "%s", text) >= size)
        status = CURLUE_MALFORMED_INPUT;
    curl_free(text);
    return status;
}

/* The parser that transfers use, so that the host which is checked is the host that is asked. */
static const char *parse(const char *text, const char *base, cd_http_url *url) {
    CURLU *parsed = curl_url();
    char port[8] = "";
    CURLUcode status = parsed ? CURLUE_OK : CURLUE_OUT_OF_MEMORY;
    if (!status && base)
        status = curl_url_set(parsed, CURLUPART_URL, base, 0);
    if (!status)
        status = curl_url_set(parsed, CURLUPART_URL, text, 0);
    if (!status)
        status = copy_part(parsed, CURLUPART_URL, 0, url->whole, sizeof url->whole);
    if (!status)
        status = copy_part(parsed, CURLUPART_SCHEME, 0, url->scheme, sizeof url->scheme);
    if (!status)
        status = copy_part(parsed, CURLUPART_HOST, 0, url->host, sizeof url->host);
    if (!status)
        status = copy_part(parsed, CURLUPART_PORT, CURLU_DEFAULT_PORT, port, sizeof port);
    url->port = (int)strtol(port, NULL, 10);
    curl_url_cleanup(parsed);
    return status ? curl_url_strerror(status) : NULL;
}

CD_PLUGIN(cd_http_plugin) = {
    .header = CD_HTTP_HEADER,
    .parse = parse,
    .open = cd_curl_open,
    .descriptor = cd_curl_descriptor,
    .step = cd_curl_step,
    .close = cd_curl_close,
    .start = cd_curl_start,
    .resume = cd_curl_resume,
    .stop = cd_curl_stop,
};
