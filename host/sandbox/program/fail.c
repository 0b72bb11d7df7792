/* Sends the FAILED message and exits. */

#include "sandbox/program/fail.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int report_channel = -1;

void fail_to(int channel) {
    report_channel = channel;
}

void fail_report(const cd_message *report) {
    if (cd_channel_send(report_channel, report, true) == 0)
        _exit(0);
    _exit(errno != ENOTSOCK || ftruncate(report_channel, 0) < 0 ||
          pwrite(report_channel, report, sizeof *report, 0) != (ssize_t)sizeof *report);
}

void fail(const char *code, const char *format, ...) {
    cd_message report = {.type = CD_MESSAGE_FAILED};
    snprintf(report.word, sizeof report.word, "%s", code);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(report.text, sizeof report.text, format, arguments);
    va_end(arguments);
    fail_report(&report);
}

static _Noreturn void fail_step(const char *code, const char *action, int number) {
    if (number == ENOSYS)
        fail("sandbox_unavailable", "cannot %s: this kernel lacks a call that Linux 5.14 has",
             action);
    fail(code, "cannot %s: %s", action, strerror(number));
}

int must(long result, const char *action, ...) {
    if (result >= 0)
        return (int)result;
    int number = errno;
    char text[900];
    va_list arguments;
    va_start(arguments, action);
    vsnprintf(text, sizeof text, action, arguments);
    va_end(arguments);
    fail_step("sandbox_failed", text, number);
}

int must_be_allowed(long result, const char *action) {
    if (result < 0)
        fail_step("sandbox_unavailable", action, errno);
    return (int)result;
}
