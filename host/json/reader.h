/* Reads JSON a token at a time, checking its grammar and UTF-8. It neither allocates nor recurses.
 * Duplicate keys are for the caller to find, since it has the keys. */

#ifndef CD_JSON_READER_H
#define CD_JSON_READER_H

#include "json/number.h"

#define CD_JSON_MAX_DEPTH 256

typedef enum cd_json_kind {
    CD_JSON_FAILED,
    CD_JSON_END,
    CD_JSON_NULL,
    CD_JSON_FALSE,
    CD_JSON_TRUE,
    CD_JSON_NUMBER,
    CD_JSON_STRING,
    CD_JSON_KEY,
    CD_JSON_ARRAY,
    CD_JSON_OBJECT,
    CD_JSON_CLOSE,
} cd_json_kind;

typedef struct cd_json_syntax {
    int depth;               /* 0 for CD_JSON_MAX_DEPTH, which is also the most */
    bool lenient;            /* a byte order mark, comments and trailing commas */
    bool replace_surrogates; /* half a surrogate pair reads as U+FFFD instead of failing */
} cd_json_syntax;

typedef struct cd_json_reader {
    const char *token, *at; /* the last token, quotes included; after a failure `at` is its place */
    bool escaped;           /* that string or key needs cd_json_unescape */
    cd_json_number number;
    int depth; /* of the arrays and objects now open */
    const char *problem;
    bool too_deep;

    const char *text, *end;
    cd_json_syntax syntax;
    int expecting;
    char closers[CD_JSON_MAX_DEPTH];
} cd_json_reader;

void cd_json_start(cd_json_reader *reader, const char *text, size_t length, cd_json_syntax syntax);
/* After CD_JSON_END or CD_JSON_FAILED, returns the same again. */
cd_json_kind cd_json_next(cd_json_reader *reader);
/* Writes the value of the last string or key, which is never longer than its token. */
size_t cd_json_unescape(const cd_json_reader *reader, char *out);
/* Counts from 1, the column in characters. */
void cd_json_position(const cd_json_reader *reader, size_t *line, size_t *column);

#endif
