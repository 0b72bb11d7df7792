/* Base64 by table. libsodium's is constant-time, which is too slow for megabytes of output. */

#include "text/radix.h"

#include <stdint.h>
#include <string.h>

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void cd_base64_encode(const char *bytes, size_t length, char *out) {
    const unsigned char *in = (const unsigned char *)bytes;
    for (size_t i = 0; i < length; i += 3, out += 4) {
        bool two = i + 1 < length, three = i + 2 < length;
        uint32_t group = (uint32_t)in[i] << 16 | (two ? (uint32_t)in[i + 1] << 8 : 0U) |
                         (three ? in[i + 2] : 0U);
        out[0] = alphabet[group >> 18];
        out[1] = alphabet[group >> 12 & 63];
        out[2] = (char)(two ? alphabet[group >> 6 & 63] : '=');
        out[3] = (char)(three ? alphabet[group & 63] : '=');
    }
}

bool cd_base64_decode(const char *text, size_t length, char *out, size_t *written) {
    unsigned char values[256];
    memset(values, 0xFF, sizeof values);
    for (unsigned char i = 0; i < 64; i++)
        values[(unsigned char)alphabet[i]] = i;
    uint32_t held = 0;
    size_t bits = 0, padding = 0, count = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned value = values[(unsigned char)text[i]];
        if (value < 64 && padding == 0) {
            held = held << 6 | value;
            bits += 6;
            if (bits >= 8) {
                bits -= 8;
                out[count++] = (char)(held >> bits);
            }
        } else if (text[i] == '=') {
            padding++;
        } else if (text[i] != '\n' && text[i] != '\r') {
            return false;
        }
    }
    *written = count;
    return bits < 6 && padding == bits / 2 && (held & ((1U << bits) - 1)) == 0;
}
