/* Starts the launcher and the likeliest sandbox, which get ready on another core while Lua starts.
 */

#ifndef CD_CLI_HURRY_H
#define CD_CLI_HURRY_H

#include "sandbox/launcher.h"

/* Whatever fails here fails again, with a report, when a sandbox is needed. */
cd_launcher cd_hurry_launcher(char **argv);

#endif
