/* Lists a directory by its descriptor, with no allocation. */

#ifndef CD_BASE_NAMES_H
#define CD_BASE_NAMES_H

#include <dirent.h>
#include <stdbool.h>
#include <string.h>
#include <sys/types.h>

typedef struct cd_names {
    int fd; /* borrowed, and read from its current offset */
    char *block;
    size_t size, at, end;
    bool failed; /* the listing ended in an error, which errno then held */
} cd_names;

/* Declares a listing with `bytes` of room on the stack: at least 512, to hold any one entry. */
#define CD_NAMES(name, descriptor, bytes)                                                          \
    _Alignas(struct dirent64) char name##_block[bytes];                                            \
    cd_names name = {.fd = (descriptor), .block = name##_block, .size = sizeof name##_block}

/* The next entry other than "." and "..", good until the next call; or NULL. Some file systems give
 * DT_UNKNOWN as every d_type. */
static inline const struct dirent64 *cd_names_next(cd_names *names) {
    for (;;) {
        if (names->at == names->end) {
            ssize_t count = getdents64(names->fd, names->block, names->size);
            names->failed = count < 0;
            if (count <= 0)
                return NULL;
            names->at = 0;
            names->end = (size_t)count;
        }
        const struct dirent64 *entry = (const void *)(names->block + names->at);
        names->at += entry->d_reclen;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry;
    }
}

#endif
