/* The host's way into a sandbox's private network. */

#ifndef CD_SANDBOX_PROGRAM_NETWORK_H
#define CD_SANDBOX_PROGRAM_NETWORK_H

#include "sandbox/channel.h"

/* Answers a SOCKET request, and ignores any other. It never waits, and never fails the sandbox. */
void network_answer(const cd_message *request);

#endif
