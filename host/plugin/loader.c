/* Opens a plugin by its absolute path and checks that it fits this host. */

#include "plugin/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static const void *refuse(cd_error *error, const char *name, const char *path, const char *why) {
    cd_fail(error, "plugin_unavailable", "cannot load the %s plugin: %s%s", name, path, why);
    return NULL;
}

const void *cd_plugin_load(const char *private_dir, const char *name, const cd_plugin *wanted,
                           cd_error *error) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/plugins/%s.so", private_dir, name);
    if (path[0] != '/' || private_dir[0] == '\0' || length >= (int)sizeof path)
        return refuse(error, name, private_dir, " is not a usable absolute path");

    /* Never unmapped: the libraries behind plugins leave destructors on every thread that used
     * them. Lazy binding spares resolving the many functions of theirs that are never called. */
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return refuse(error, name, "", dlerror());
    const cd_plugin *found = dlsym(library, CD_PLUGIN_SYMBOL);
    dlclose(library);

    if (!found || strncmp(found->point, wanted->point, sizeof wanted->point) != 0)
        return refuse(error, name, path, " is not a plugin of that kind");
    if (found->version != wanted->version)
        return refuse(error, name, path, " was built for another release of cordon");
    return found;
}
