/* Turns the program's signals into bytes on a pipe. The library itself handles none. */

#ifndef CD_CLI_SIGNALS_H
#define CD_CLI_SIGNALS_H

/* Returns the non-blocking read end, which gets one byte, the number, for each signal; or -1. */
int cd_signals_catch(void);

#endif
