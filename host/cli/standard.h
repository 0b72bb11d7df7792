/* Makes the three standard descriptors safe to use, whatever the caller left there. */

#ifndef CD_CLI_STANDARD_H
#define CD_CLI_STANDARD_H

#include <stdbool.h>

/* Call it before anything opens a file or names stdout. Fails only for want of descriptors. */
bool cd_standard_prepare(void);

#endif
