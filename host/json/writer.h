/* Writes the scalars of JSON and orders keys, in cordon's own form or a canonical one. */

#ifndef CD_JSON_WRITER_H
#define CD_JSON_WRITER_H

#include "base/buffer.h"
#include "json/number.h"

typedef struct cd_json_key {
    const char *text;
    size_t length;
    size_t tag; /* the caller's */
} cd_json_key;

typedef enum cd_json_numbers {
    CD_JSON_ANY_NUMBER,
    CD_JSON_ANY_INTEGER, /* and doubles */
    CD_JSON_64_BITS,     /* signed or unsigned, and doubles */
    CD_JSON_DOUBLES,
} cd_json_numbers;

typedef struct cd_json_form {
    const char *name;
    int (*compare)(const void *, const void *); /* two cd_json_key */
    cd_json_numbers numbers;                    /* what the form can hold */
    cd_json_float_style floats;
    bool escapes_html;
    const char *dropped_key; /* one that the form's own writer leaves out */
} cd_json_form;

/* NULL for an unknown name. "exact" holds every value. */
const cd_json_form *cd_json_form_named(const char *name);
void cd_json_sort(const cd_json_form *form, cd_json_key *keys, size_t count);

/* A refused allocation shows in `out->failed` alone. */
static inline void cd_json_write(cd_buffer *out, const char *text, size_t length) {
    if (out->capacity - out->length <= length && !cd_buffer_reserve(out, length))
        return;
    __builtin_memcpy(out->data + out->length, text, length);
    out->length += length;
}

/* False if `text` is not UTF-8. */
bool cd_json_write_string(cd_buffer *out, const cd_json_form *form, const char *text,
                          size_t length);
/* `real` is finite. */
void cd_json_write_real(cd_buffer *out, const cd_json_form *form, double real);
/* Each is false if the form would change the number's value. */
bool cd_json_write_integer(cd_buffer *out, const cd_json_form *form, int64_t integer);
bool cd_json_write_number_text(cd_buffer *out, const cd_json_form *form, const char *text,
                               size_t length);

#endif
