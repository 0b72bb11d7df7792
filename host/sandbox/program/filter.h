/* Loads the system-call filters that host/tools/filters.c compiled during the build. */

#ifndef CD_SANDBOX_PROGRAM_FILTER_H
#define CD_SANDBOX_PROGRAM_FILTER_H

void filter_load(int kind);
/* For a command whose files belong to root on the host. */
void filter_forbid_setuid(void);

#endif
