/* Renders by hand: printf and strftime would cost as much as the rest of a record. */

#include "audit/render.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#define BEFORE_SEQ "{\"format\":\"cordon-audit-head\",\"version\":1,\"seq\":"
#define BEFORE_HASH ",\"hash\":\""
#define BEFORE_SIZE "\",\"size\":"

enum {
    WIDTH = 19, /* of the largest number */
    SEQ_AT = sizeof BEFORE_SEQ - 1,
    HASH_AT = SEQ_AT + WIDTH + sizeof BEFORE_HASH - 1,
    SIZE_AT = HASH_AT + CD_AUDIT_HASH + sizeof BEFORE_SIZE - 1
};

_Static_assert(SIZE_AT + WIDTH + 2 == CD_AUDIT_HEAD_SIZE, "the head's parts make up its size");
_Static_assert(CD_AUDIT_VERSION == 1, "the texts in this file name the version");

static char *put(char *at, const char *text) {
    return mempcpy(at, text, strlen(text));
}

static char *put_number(char *at, int64_t number, int width, char padding) {
    char digits[WIDTH];
    int count = 0;
    do
        digits[count++] = (char)('0' + number % 10);
    while ((number /= 10) > 0);
    for (; width > count; width--)
        *at++ = padding;
    while (count > 0)
        *at++ = digits[--count];
    return at;
}

static char *put_time(char *at) {
    struct timespec now;
    struct tm date = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    gmtime_r(&now.tv_sec, &date);
    at = put(put_number(at, date.tm_year + 1900, 4, '0'), "-");
    at = put(put_number(at, date.tm_mon + 1, 2, '0'), "-");
    at = put(put_number(at, date.tm_mday, 2, '0'), "T");
    at = put(put_number(at, date.tm_hour, 2, '0'), ":");
    at = put(put_number(at, date.tm_min, 2, '0'), ":");
    at = put(put_number(at, date.tm_sec, 2, '0'), ".");
    return put(put_number(at, now.tv_nsec / 1000000, 3, '0'), "Z");
}

size_t cd_audit_render_opening(char text[CD_AUDIT_OPENING_MAX], int64_t seq,
                               const char previous[CD_AUDIT_HASH]) {
    char *at = put_number(put(text, "{\"version\":1,\"seq\":"), seq, 0, ' ');
    at = put_time(put(at, ",\"time\":\""));
    at = mempcpy(put(at, "\",\"prev\":\""), previous, CD_AUDIT_HASH);
    return (size_t)(put(at, "\",") - text);
}

void cd_audit_render_head(char text[CD_AUDIT_HEAD_SIZE], const cd_audit_head *head) {
    char *at = put_number(put(text, BEFORE_SEQ), head->seq, WIDTH, ' ');
    at = mempcpy(put(at, BEFORE_HASH), head->hash, CD_AUDIT_HASH);
    put(put_number(put(at, BEFORE_SIZE), head->size, WIDTH, ' '), "}\n");
}

/* Takes all digits but the first, so that there is room to add to the number. */
static int64_t digits_of(const char field[WIDTH]) {
    int64_t number = 0;
    for (int i = 1; i < WIDTH; i++)
        if (field[i] >= '0' && field[i] <= '9')
            number = number * 10 + (field[i] - '0');
    return number;
}

bool cd_audit_parse_head(const char text[CD_AUDIT_HEAD_SIZE], cd_audit_head *head) {
    head->seq = digits_of(text + SEQ_AT);
    head->size = digits_of(text + SIZE_AT);
    memcpy(head->hash, text + HASH_AT, CD_AUDIT_HASH);
    for (int i = 0; i < CD_AUDIT_HASH; i++)
        if (!isxdigit((unsigned char)head->hash[i]))
            return false;
    char again[CD_AUDIT_HEAD_SIZE];
    cd_audit_render_head(again, head);
    return memcmp(text, again, sizeof again) == 0;
}
