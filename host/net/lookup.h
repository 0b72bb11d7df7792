/* Looks a host name up without making anyone wait for it. */

#ifndef CD_NET_LOOKUP_H
#define CD_NET_LOOKUP_H

/* Returns a non-blocking descriptor, or -1 and errno. What can be read from it, up to its end, is a
 * line for each address, or else "!" and the reason. Closing it abandons the lookup. */
int cd_lookup_start(const char *name);

#endif
