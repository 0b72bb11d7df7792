/* What the host and the sandbox program must both know of this machine. */

#ifndef CD_SANDBOX_MACHINE_H
#define CD_SANDBOX_MACHINE_H

#include "base/io.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

/* What every sandbox may read. */
#define CD_SYSTEM_PATHS                                                                            \
    "/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store",          \
        "/gnu/store"

enum {
    /* The host user of root's sandboxes. Not nobody, who may own services and files. */
    CD_STAND_IN = 65533
};

static inline bool cd_maps_stand_in(const char *map) {
    char text[4096];
    if (cd_read_text(AT_FDCWD, map, text, sizeof text) < 0)
        return false;
    for (char *at = text;;) {
        unsigned long first = strtoul(at, &at, 10);
        (void)strtoul(at, &at, 10);
        unsigned long count = strtoul(at, &at, 10);
        if (count == 0 || (first <= CD_STAND_IN && CD_STAND_IN - first < count))
            return count > 0;
    }
}

/* Whether this process is root and its user namespace has CD_STAND_IN to give. */
static inline bool cd_can_stand_in(void) {
    return geteuid() == 0 && cd_maps_stand_in("/proc/self/uid_map") &&
           cd_maps_stand_in("/proc/self/gid_map");
}

#endif
