/* The host's way into a sandbox's private network. */

#ifndef CD_SANDBOX_PROGRAM_NETWORK_H
#define CD_SANDBOX_PROGRAM_NETWORK_H

#include "sandbox/program/sandbox.h"

/* Answers a SOCKET request, and ignores any other. Once the command runs, it never waits. */
void network_answer(sandbox *self, const cd_message *request);

#endif
