/* Reads and writes that neither wait nor raise SIGPIPE. They fail as read(2) and write(2) do, with
 * EAGAIN when the caller should wait. `shared` marks an open file that may be in blocking mode. */

#ifndef CD_STREAM_TRANSFER_H
#define CD_STREAM_TRANSFER_H

#include <stdbool.h>
#include <sys/types.h>

/* A terminal whose other side has closed is at its end. */
ssize_t cd_transfer_read(int fd, bool shared, void *bytes, size_t length);
ssize_t cd_transfer_write(int fd, bool shared, const void *bytes, size_t length);
/* Writes what `pipe` holds to a non-blocking socket, without copying it. */
ssize_t cd_transfer_splice(int pipe, int fd, size_t length);

/* Gives a descriptor of the caller's own for what `inherited` leads to, and leaves the mode of the
 * inherited open file as it is. */
int cd_transfer_adopt(int inherited, bool writing, bool *shared);

#endif
