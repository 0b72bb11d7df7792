/* Isolation `landlock`: what the command may use of the host's own file system. */

#ifndef CD_SANDBOX_PROGRAM_RULES_H
#define CD_SANDBOX_PROGRAM_RULES_H

#include "sandbox/program/sandbox.h"

/* Allows the system's directories and the harmless devices. */
void rules_prepare(sandbox *self);
/* Allows what the plan's "read", "list" and "write" records name. */
void rules_apply(sandbox *self);

#endif
