/* The JSON reader and the number formats, with no Lua. */

#include "json/reader.h"
#include "json/writer.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* Works on blocks of the exact size, so that a sanitizer sees any access past either. */
static cd_json_kind read_all(const char *text, size_t length, bool lenient) {
    char *copy = memcpy(test_malloc(length), text, length), *exact = cd_resize(NULL, NULL, length);
    memcpy(exact, text, length);
    cd_json_reader reader;
    cd_json_start(&reader, exact, length, (cd_json_syntax){.lenient = lenient});
    cd_json_kind kind;
    while ((kind = cd_json_next(&reader)) > CD_JSON_END)
        if (kind == CD_JSON_STRING || kind == CD_JSON_KEY)
            assert_true(cd_json_unescape(&reader, copy) <= (size_t)(reader.at - reader.token) - 2);
    assert_int_equal(cd_json_next(&reader), kind);
    assert_true(reader.at >= exact && reader.at <= exact + length);
    cd_free(NULL, exact);
    test_free(copy);
    return kind;
}

static const char sample[] =
    "{\"a\\n\":[-1.5e+3,true,null,/* c */\"\\ud83d\\ude00 \xF0\x9F\x98\x80 text\",],// d\n}";

static void refuses_every_prefix(void **state) {
    (void)state;
    for (size_t length = 0; length < strlen(sample); length++)
        assert_int_equal(read_all(sample, length, true), CD_JSON_FAILED);
    assert_int_equal(read_all(sample, strlen(sample), true), CD_JSON_END);
    assert_int_equal(read_all(sample, strlen(sample), false), CD_JSON_FAILED);
}

static void stays_inside_damaged_text(void **state) {
    (void)state;
    char text[sizeof sample];
    for (size_t at = 0; at < strlen(sample); at++) {
        for (int byte = 0; byte < 256; byte++) {
            memcpy(text, sample, sizeof sample);
            text[at] = (char)byte;
            read_all(text, strlen(sample), true);
        }
    }
}

static void doubles_read_back_exactly(void **state) {
    (void)state;
    uint64_t bits = 1;
    for (int i = 0; i < 100000; i++) {
        bits = bits * 6364136223846793005U + 1442695040888963407U;
        double real = ldexp((double)(bits >> 11), i % 2 ? i % 120 - 100 : i % 2090 - 1120);
        char text[CD_JSON_NUMBER_SIZE + 1] = {0};
        size_t length = cd_json_format_real(text, real, &cd_json_form_named("exact")->floats);
        cd_json_number number;
        assert_ptr_equal(cd_json_read_number(text, text + length, &number), text + length);
        assert_true(number.is_real && number.real == real && strtod(text, NULL) == real);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_every_prefix),
        cmocka_unit_test(stays_inside_damaged_text),
        cmocka_unit_test(doubles_read_back_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
