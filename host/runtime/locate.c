/* Finds PREFIX/lib/cordon from PREFIX/bin/cordon. */

#include "runtime/locate.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void cd_locate_private_dir(char *path, size_t size) {
    char prefix[PATH_MAX - sizeof CORDON_PRIVATE_DIR - 1] = "";
    if (readlink("/proc/self/exe", prefix, sizeof prefix - 1) < 0)
        snprintf(prefix, sizeof prefix, "/usr/bin/cordon");
    for (int level = 0; level < 2; level++) {
        char *slash = strrchr(prefix, '/');
        if (slash)
            *slash = '\0';
    }
    snprintf(path, size, "%s/%s", prefix, CORDON_PRIVATE_DIR);
}
