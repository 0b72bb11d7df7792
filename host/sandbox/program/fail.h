/* Ends a sandbox that could not be set up, saying why. No step is ever skipped to carry on. */

#ifndef CD_SANDBOX_PROGRAM_FAIL_H
#define CD_SANDBOX_PROGRAM_FAIL_H

#include "base/error.h"
#include "sandbox/channel.h"

/* Where this process reports its failure: a channel, or in a container a file. */
void fail_to(int channel);
/* Leaves any message there, and exits: with 0 if it could. */
_Noreturn void fail_report(const cd_message *report);
/* Reports and exits. */
_Noreturn void fail(const char *code, const char *format, ...) CD_PRINTF(2);
/* Returns `result`, unless it is negative: then fails with "cannot ACTION: " and errno. */
int must(long result, const char *action, ...) CD_PRINTF(2);
/* The same, for the first steps, which show whether this machine allows namespaces at all. */
int must_be_allowed(long result, const char *action);

#endif
