/* Lua's patterns, matched by a machine that can be interrupted. Lua's own matcher is recursive and
 * never looks up, so forty bytes can hold it for hours. */

#ifndef CD_MOD_PATTERN_H
#define CD_MOD_PATTERN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CD_PATTERN_CAPTURES = 32,
    CD_PATTERN_CHOICES = 200
};

typedef enum cd_match_status {
    CD_MATCH_UNFINISHED,
    CD_MATCH_FOUND,
    CD_MATCH_NONE,
    CD_MATCH_MALFORMED
} cd_match_status;

/* A repetition that can be tried at another length. */
typedef struct cd_choice {
    const char *item, *quantifier;
    const char *least, *at;
    uint32_t open;
    int captured;
} cd_choice;

typedef struct cd_match {
    /* Set by the caller. The pattern has no leading anchor. */
    const char *subject, *subject_end;
    const char *pattern, *pattern_end;
    const char *start;       /* where to look first, and then where the match starts */
    const char *refused_end; /* a match that ends here is passed over; may be null */
    bool anchored;

    const char *at; /* in the subject, and then where the match ends */
    const char *next;
    const char *problem;
    bool growing; /* the newest choice is still taking all that it can */
    long work;
    int captured;
    uint32_t open; /* a bit for each capture that has not ended */
    struct {
        const char *start, *end; /* a position has no end */
    } captures[CD_PATTERN_CAPTURES];
    int chosen;
    cd_choice choices[CD_PATTERN_CHOICES];
} cd_match;

void cd_match_begin(cd_match *match);
/* Goes on for about `work` comparisons. */
cd_match_status cd_match_run(cd_match *match, long work);

#endif
