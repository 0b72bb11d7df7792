/* The forms of JSON text: RFC 8785, and what four languages' own encoders make of sorted keys. */

#include "json/writer.h"

#include "text/unicode.h"
#include "json/scan.h"

#include <stdlib.h>

/* The first bytes in which two keys differ, with -1 for the end of a key. */
static inline void first_difference(const cd_json_key *a, const cd_json_key *b, int *x, int *y) {
    size_t i = 0;
    while (i < a->length && i < b->length && a->text[i] == b->text[i])
        i++;
    *x = i < a->length ? (unsigned char)a->text[i] : -1;
    *y = i < b->length ? (unsigned char)b->text[i] : -1;
}

static int by_bytes(const void *a, const void *b) {
    int x, y;
    first_difference(a, b, &x, &y);
    return x - y;
}

/* UTF-16 differs in one way: U+E000 to U+FFFF, led by EE and EF, follow the surrogate pairs. */
static int by_utf16(const void *a, const void *b) {
    int x, y;
    first_difference(a, b, &x, &y);
    return (x == 0xEE || x == 0xEF ? x + 0x100 : x) - (y == 0xEE || y == 0xEF ? y + 0x100 : y);
}

/* The array index that a key spells in JavaScript, or UINT32_MAX. */
static uint64_t array_index(const cd_json_key *key) {
    cd_json_number number;
    const char *end = key->text + key->length;
    if (key->length > 10 || cd_json_read_number(key->text, end, &number) != end ||
        !number.is_integer || number.integer < 0 || number.integer > UINT32_MAX)
        return UINT32_MAX;
    return (uint64_t)number.integer;
}

static int by_index_then_utf16(const void *a, const void *b) {
    uint64_t x = array_index(a), y = array_index(b);
    return x == y ? by_utf16(a, b) : (x > y) - (x < y);
}

const cd_json_form *cd_json_form_named(const char *name) {
    static const cd_json_form forms[] = {
        {.name = "exact",
         .compare = by_bytes,
         .numbers = CD_JSON_ANY_NUMBER,
         .floats = {-6, 20, .point_zero = true, .plus = true}},
        {.name = "rfc8785",
         .compare = by_utf16,
         .numbers = CD_JSON_DOUBLES,
         .floats = {-6, 20, .plus = true, .unsigned_zero = true}},
        {.name = "python",
         .compare = by_bytes,
         .numbers = CD_JSON_ANY_INTEGER,
         .floats = {-4, 15, .point_zero = true, .plus = true, .two_digits = true}},
        {.name = "javascript",
         .compare = by_index_then_utf16,
         .numbers = CD_JSON_DOUBLES,
         .floats = {-6, 20, .plus = true, .unsigned_zero = true},
         .dropped_key = "__proto__"},
        {.name = "rust",
         .compare = by_bytes,
         .numbers = CD_JSON_64_BITS,
         .floats = {-5, 15, .point_zero = true}},
        {.name = "go",
         .compare = by_bytes,
         .numbers = CD_JSON_DOUBLES,
         .floats = {-6, 20, .plus = true},
         .escapes_html = true},
    };
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        if (strcmp(forms[i].name, name) == 0)
            return &forms[i];
    return NULL;
}

void cd_json_sort(const cd_json_form *form, cd_json_key *keys, size_t count) {
    if (count > 16) {
        qsort(keys, count, sizeof *keys, form->compare);
        return;
    }
    /* Most objects are small, and qsort's set-up would cost more than sorting them. */
    for (size_t i = 1; i < count; i++) {
        cd_json_key key = keys[i];
        size_t at = i;
        for (; at > 0 && form->compare(&keys[at - 1], &key) > 0; at--)
            keys[at] = keys[at - 1];
        keys[at] = key;
    }
}

static void write_escape(cd_buffer *out, unsigned code) {
    static const char digits[] = "0123456789abcdef";
    static const char simple[128] = {['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
                                     ['\n'] = 'n', ['\r'] = 'r',  ['\t'] = 't'};
    if (code < 128 && simple[code]) {
        cd_json_write(out, (char[]){'\\', simple[code]}, 2);
        return;
    }
    char escape[6] = {'\\', 'u'};
    for (int i = 5; i >= 2; i--, code >>= 4)
        escape[i] = digits[code & 15];
    cd_json_write(out, escape, sizeof escape);
}

/* Writes well-formed text in which only what Go's encoder keeps out of HTML is left to escape. */
static void write_for_html(cd_buffer *out, const char *at, const char *end) {
    while (at < end) {
        if (*at == '<' || *at == '>' || *at == '&') {
            write_escape(out, (unsigned char)*at++);
        } else if (*at == '\xE2' && at[1] == '\x80' && (at[2] == '\xA8' || at[2] == '\xA9')) {
            write_escape(out, at[2] == '\xA8' ? 0x2028 : 0x2029);
            at += 3;
        } else {
            cd_json_write(out, at++, 1);
        }
    }
}

bool cd_json_write_string(cd_buffer *out, const cd_json_form *form, const char *text,
                          size_t length) {
    const char *end = text + length;
    cd_json_write(out, "\"", 1);
    for (const char *at = text;; text = ++at) {
        while ((at = cd_json_skip_plain(at, end)) < end && (unsigned char)*at >= 0x80)
            for (int step; at < end && (unsigned char)*at >= 0x80; at += step)
                if ((step = cd_utf8_measure(at, end)) < 0)
                    return false;
        if (form->escapes_html)
            write_for_html(out, text, at);
        else
            cd_json_write(out, text, (size_t)(at - text));
        if (at == end)
            break;
        write_escape(out, (unsigned char)*at);
    }
    cd_json_write(out, "\"", 1);
    return true;
}

void cd_json_write_real(cd_buffer *out, const cd_json_form *form, double real) {
    char text[CD_JSON_NUMBER_SIZE];
    cd_json_write(out, text, cd_json_format_real(text, real, &form->floats));
}

bool cd_json_write_integer(cd_buffer *out, const cd_json_form *form, int64_t integer) {
    double real;
    /* A 64-bit integer that survives a double is written with the same digits either way. */
    if (form->numbers == CD_JSON_DOUBLES && !cd_json_integer_as_real(integer, &real))
        return false;
    char text[CD_JSON_NUMBER_SIZE];
    cd_json_write(out, text, cd_json_format_integer(text, integer));
    return true;
}

static bool is_unsigned_64(const char *text, size_t length) {
    return text[0] != '-' &&
           (length < 20 || (length == 20 && memcmp(text, "18446744073709551615", 20) <= 0));
}

bool cd_json_write_number_text(cd_buffer *out, const cd_json_form *form, const char *text,
                               size_t length) {
    cd_json_number number;
    if (cd_json_read_number(text, text + length, &number) != text + length)
        return false;
    if (number.is_integer)
        return cd_json_write_integer(out, form, number.integer);
    bool integer = number.whole && form->numbers == CD_JSON_ANY_INTEGER;
    bool unsigned_64 =
        number.whole && form->numbers == CD_JSON_64_BITS && is_unsigned_64(text, length);
    if (integer && number.is_real && number.real == 0)
        cd_json_write(out, "0", 1);
    else if (integer || unsigned_64 || form->numbers == CD_JSON_ANY_NUMBER)
        cd_json_write(out, text, length);
    else if (number.is_real)
        cd_json_write_real(out, form, number.real);
    else
        return false;
    return true;
}
