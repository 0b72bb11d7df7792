/* Fills in errors, and gives each errno its public code. */

#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *code_of(int number) {
    switch (number) {
    case ENOENT:
        return "not_found";
    case EACCES:
    case EPERM:
    case EROFS:
        return "permission_denied";
    case EEXIST:
    case ENOTEMPTY:
        return "exists";
    case ENOTDIR:
        return "not_a_directory";
    case EISDIR:
        return "is_a_directory";
    case ELOOP:
        return "symlink";
    case ENOSPC:
    case EDQUOT:
        return "no_space";
    case ENOMEM:
        return "out_of_memory";
    case EPIPE:
    case ECONNRESET:
        return "closed";
    default:
        return "io_error";
    }
}

__attribute__((format(printf, 3, 0))) static void fill(cd_error *error, const char *code,
                                                       const char *format, va_list arguments) {
    snprintf(error->code, sizeof error->code, "%s", code);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    error->number = 0;
}

int cd_fail(cd_error *error, const char *code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fill(error, code, format, arguments);
    va_end(arguments);
    return -1;
}

int cd_fail_errno(cd_error *error, const char *format, ...) {
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    fill(error, code_of(number), format, arguments);
    va_end(arguments);

    /* A long path gives way to the cause. */
    char text[96];
    size_t used = strnlen(error->message, sizeof error->message - sizeof text - 2);
    snprintf(error->message + used, sizeof error->message - used, ": %s",
             strerror_r(number, text, sizeof text));
    error->number = errno = number;
    return -1;
}

int cd_fail_memory(cd_error *error) {
    return cd_fail(error, "out_of_memory", "out of memory");
}

int cd_fail_cancelled(cd_error *error) {
    return cd_fail(error, "cancelled", "cancelled");
}
