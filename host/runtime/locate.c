/* Finds PREFIX/lib/cordon from a file that is installed under PREFIX. */

#include "runtime/locate.h"

#include "sandbox/launcher.h"

#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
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

/* The loader's name for a file can be relative to a directory that the process has since left. The
 * kernel's is absolute. */
static bool find_own_directory(char *directory, size_t size) {
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    uintmax_t here = (uintptr_t)find_own_directory;
    char line[PATH_MAX + 128], *end = NULL;
    bool found = false;
    while (!found && fgets(line, sizeof line, maps))
        found =
            strtoumax(line, &end, 16) <= here && *end == '-' && here < strtoumax(end + 1, NULL, 16);
    fclose(maps);
    const char *path = found ? strchr(line, '/') : NULL;
    return path &&
           snprintf(directory, size, "%.*s", (int)(strrchr(path, '/') - path), path) < (int)size;
}

/* Only these lead upwards. The parent of any other directory may be a stranger's, as /tmp is. */
static void strip_installed_place(char *directory) {
    static const char places[][16] = {"/bin", "/lib", "/lib/lua/5.4"};
    size_t length = strlen(directory);
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        size_t tail = strlen(places[i]);
        if (length >= tail && strcmp(directory + length - tail, places[i]) == 0) {
            directory[length - tail] = '\0';
            return;
        }
    }
}

void cd_locate_for_library(char *path, size_t size) {
    char prefix[PATH_MAX - 64], program[PATH_MAX];
    if (find_own_directory(prefix, sizeof prefix)) {
        strip_installed_place(prefix);
        snprintf(program, sizeof program, "%s/" CORDON_PRIVATE_DIR "/" CD_LAUNCHER_NAME, prefix);
        if (access(program, F_OK) == 0) {
            snprintf(path, size, "%s/" CORDON_PRIVATE_DIR, prefix);
            return;
        }
    }
    snprintf(path, size, "%s/" CORDON_PRIVATE_DIR, CORDON_INSTALL_PREFIX);
}
