/* Finds the installation from the file that holds this code, never from the current directory. */

#ifndef CD_RUNTIME_LOCATE_H
#define CD_RUNTIME_LOCATE_H

#include <stddef.h>

/* Writes the directory of the sandbox program and the native plugins, for the cordon program. */
void cd_locate_private_dir(char *path, size_t size);
/* The same for the shared library, the Lua module, or a program with the static library in it. */
void cd_locate_for_library(char *path, size_t size);

#endif
