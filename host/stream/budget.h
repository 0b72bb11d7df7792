/* A limit on the bytes that pass from one inbox to another. The limit is split between a head,
 * which passes, and a tail, which is held back and is always the latest of the rest. */

#ifndef CD_STREAM_BUDGET_H
#define CD_STREAM_BUDGET_H

#include "stream/inbox.h"

#include <stdint.h>

typedef struct cd_budget {
    uint64_t head_limit, tail_limit;
    uint64_t total; /* admitted or spilled */
    cd_inbox tail;
} cd_budget;

/* Starts afresh. With `keep_tail` the tail gets half of the limit, and the head any odd byte. */
void cd_budget_reset(cd_budget *budget, uint64_t limit, bool keep_tail);
/* How many more bytes the head takes. */
uint64_t cd_budget_room(const cd_budget *budget);
/* Moves as many of the first `length` bytes as the head takes. False means out of memory. */
bool cd_budget_admit(cd_budget *budget, cd_inbox *from, cd_inbox *to, size_t length);
/* Empties `from`, counting its bytes and keeping the last for the tail. */
bool cd_budget_spill(cd_budget *budget, cd_inbox *from);

#endif
