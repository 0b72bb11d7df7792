/* Base64 (RFC 4648, standard alphabet, padded) and hexadecimal digits. Not constant-time. */

#ifndef CD_TEXT_RADIX_H
#define CD_TEXT_RADIX_H

#include <stdbool.h>
#include <stddef.h>

/* The value of a hexadecimal digit, or -1. */
static inline int cd_hex_digit(char digit) {
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    int lower = digit | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

static inline size_t cd_base64_length(size_t bytes) {
    return (bytes + 2) / 3 * 4;
}

void cd_base64_encode(const char *bytes, size_t length, char *out);
/* Skips line ends, and refuses all else that cd_base64_encode would not have written. `out` holds
 * `length` bytes. */
bool cd_base64_decode(const char *text, size_t length, char *out, size_t *written);

#endif
