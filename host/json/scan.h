/* Skips the bytes of a string that need no attention, eight at a time. */

#ifndef CD_JSON_SCAN_H
#define CD_JSON_SCAN_H

#include <stdint.h>
#include <string.h>

/* The first quote, backslash, control character or byte above ASCII; `end` if there is none. */
static inline const char *cd_json_skip_plain(const char *at, const char *end) {
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    const uint64_t ones = 0x0101010101010101U;
    for (; end - at >= 8; at += 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        /* A subtraction sets a byte's top bit where it borrows. A borrow can spill into the bytes
         * after a hit, so only the first hit counts. */
        uint64_t hits = word | (word - ones * ' ') | ((word ^ ones * '"') - ones) |
                        ((word ^ ones * '\\') - ones);
        hits &= ones * 0x80;
        if (hits)
            return at + __builtin_ctzll(hits) / 8;
    }
#endif
    while (at < end && (signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

#endif
