/* What each of the sandbox's system-call filters denies, or hands to init. */

#ifndef CD_TOOLS_FILTER_RULES_H
#define CD_TOOLS_FILTER_RULES_H

#include <seccomp.h>

enum {
    LAST_REVIEWED_CALL = 462, /* mseal. Later ones answer ENOSYS, as on an older kernel. */
};

/* Ends the program if libseccomp's `status` is a failure. */
void check(int status, const char *subject);

/* The caller releases the filter. sandbox/program/filter.h has the variants. */
scmp_filter_ctx filter_rules(unsigned variant);

#endif
