/* The error that mechanism code returns: a stable code, and a message that names what failed. */

#ifndef CD_BASE_ERROR_H
#define CD_BASE_ERROR_H

#define CD_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

typedef struct cd_error {
    char code[32]; /* public, such as "not_found"; empty while nothing has failed */
    int number;    /* the errno behind it, or 0 */
    char message[1024];
} cd_error;

/* Each fills `error` and returns -1, so that a failure reads `return cd_fail(...)`. */
int cd_fail(cd_error *error, const char *code, const char *format, ...) CD_PRINTF(3);
/* Takes the code from errno and appends ": " and its description. */
int cd_fail_errno(cd_error *error, const char *format, ...) CD_PRINTF(2);
int cd_fail_memory(cd_error *error);
int cd_fail_cancelled(cd_error *error);

#endif
