/* Reads, writes and copies whole files. A file appears complete or not at all. */

#ifndef CD_FILES_CONTENTS_H
#define CD_FILES_CONTENTS_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/progress.h"

#include <stdint.h>

/* A regular file, just opened. */
typedef struct cd_file_source {
    int fd;
    const char *path; /* for messages */
    int64_t size;     /* as fstat gave it; files in /proc hold more than they say */
    int64_t limit;
} cd_file_source;

typedef struct cd_file_target {
    int beneath; /* as for cd_file_open */
    const char *path;
    int mode;       /* exact; -1 keeps that of the file replaced, or leaves it to the umask */
    bool exclusive; /* fail if anything has the name */
    bool sync;      /* on disk, name included, before returning */
} cd_file_target;

int cd_file_read(const cd_file_source *source, cd_buffer *into, cd_progress *progress,
                 cd_error *error);
int cd_file_write(const cd_file_target *target, const char *bytes, size_t length,
                  cd_progress *progress, cd_error *error);
int cd_file_copy(const cd_file_source *source, const cd_file_target *target, cd_progress *progress,
                 cd_error *error);
/* Renames unless `to` exists. Leaves errno set on failure. */
int cd_file_rename_exclusive(int from_directory, const char *from, int to_directory,
                             const char *to);

#endif
