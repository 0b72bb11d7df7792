/* Checks UTF-8 a word at a time, and converts to it. */

#include "text/unicode.h"

#include <string.h>

static bool is_ascii_word(const char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return !(word & 0x8080808080808080U);
}

size_t cd_utf8_valid_length(const char *text, size_t length) {
    const char *at = text, *end = text + length;
    while (at < end) {
        int step = end - at >= 8 && is_ascii_word(at) ? 8 : cd_utf8_measure(at, end);
        if (step < 0)
            break;
        at += step;
    }
    return (size_t)(at - text);
}

size_t cd_utf8_put(char *out, uint32_t code) {
    static const unsigned char leads[] = {0, 0, 0xC0, 0xE0, 0xF0};
    size_t length = 1U + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3F));
    out[0] = (char)(leads[length] | code);
    return length;
}

static uint32_t read_unit(const char *at, size_t width, bool big_endian) {
    uint32_t unit = 0;
    for (size_t i = 0; i < width; i++)
        unit = unit << 8 | (unsigned char)at[big_endian ? i : width - 1 - i];
    return unit;
}

size_t cd_utf8_from_wide(const char *wide, size_t length, size_t width, bool big_endian, char *out,
                         size_t *written) {
    size_t at = 0;
    *written = 0;
    while (length - at >= width) {
        uint32_t code = read_unit(wide + at, width, big_endian);
        if (cd_is_surrogate(code)) {
            if (width != 2 || length - at < 4)
                break;
            code = cd_join_surrogates(code, read_unit(wide + at + 2, 2, big_endian));
            if (!code)
                break;
            at += 2;
        } else if (code > 0x10FFFF) {
            break;
        }
        *written += cd_utf8_put(out + *written, code);
        at += width;
    }
    return at;
}
