/* Landlock, the second lock on the file system, and the only one on the host's sockets. */

#ifndef CD_SANDBOX_PROGRAM_LANDLOCK_H
#define CD_SANDBOX_PROGRAM_LANDLOCK_H

#include "sandbox/program/sandbox.h"

typedef enum landlock_use {
    LANDLOCK_TO_LIST,
    LANDLOCK_TO_READ,
    LANDLOCK_TO_USE,     /* read and write what is there, as in /dev */
    LANDLOCK_TO_WRITE,   /* create, change and delete */
    LANDLOCK_TO_CONNECT, /* write, and connect to sockets that the host has there */
} landlock_use;

enum {
    LANDLOCK_ABI_SCOPES = 6,
    LANDLOCK_ABI_CONNECT = 9
};

/* Makes the ruleset, where the kernel has a Landlock that serves. */
void landlock_prepare(sandbox *self);
/* Allows that use of everything under `path`, which may be empty. Does nothing with no ruleset. */
void landlock_allow(const sandbox *self, int at, const char *path, landlock_use use);
/* Lets /dev/stdin and its like open these again, for what they were opened for and no more. */
void landlock_allow_stdio(const sandbox *self, const int stdio[3]);
void landlock_enforce(int ruleset);

#endif
