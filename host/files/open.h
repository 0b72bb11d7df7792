/* Opens paths, either as the kernel resolves them or held beneath a directory. */

#ifndef CD_FILES_OPEN_H
#define CD_FILES_OPEN_H

#include "base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

/* With `beneath` at -1 this is open(2). Otherwise `path` is relative to that directory, and no
 * component of it may be a link or "..". Returns a close-on-exec descriptor, or -1. */
int cd_file_open(int beneath, const char *path, int flags, mode_t mode, cd_error *error);
/* Opens a regular file for reading and refuses any other kind, without waiting on it. */
int cd_file_open_regular(int beneath, const char *path, struct stat *status, cd_error *error);
/* Opens the directory that holds `path` as O_PATH, and gives the last component. */
int cd_file_open_parent(int beneath, const char *path, char name[NAME_MAX + 1], cd_error *error);
/* What cd_file_open does where the kernel lacks openat2. Leaves errno set on failure. */
int cd_file_open_stepwise(int beneath, const char *path, int flags, mode_t mode);

/* A umask says what others may not do. These give the owner of something new the rights in `mode`
 * that it took, without which nothing could be made in a directory or a file be opened again. Both
 * leave errno set on failure. */
int cd_file_undo_umask(int fd, mode_t mode);
int cd_file_make_directory(int parent, const char *name, mode_t mode);

/* "file", "directory", "symlink", "fifo", "socket", "character_device" or "block_device". */
const char *cd_file_kind(mode_t mode);
/* Fails with the error for something that should have been a regular file. */
int cd_fail_not_regular(cd_error *error, const char *action, const char *path, mode_t mode);

#endif
