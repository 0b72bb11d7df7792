/* A memory limit by the kernel, in a child of the cgroup that the plan names. */

#ifndef CD_SANDBOX_PROGRAM_CGROUP_H
#define CD_SANDBOX_PROGRAM_CGROUP_H

#include "sandbox/program/sandbox.h"

/* Opens the parent, while the host's files are in reach. Without one, the rest do nothing. */
void cgroup_open(sandbox *self);
/* Makes the child and moves the command's process into it. */
void cgroup_enter(sandbox *self);
bool cgroup_ran_out(const sandbox *self);
void cgroup_remove(sandbox *self);

#endif
