/* Matches a Lua pattern by backtracking over an explicit stack. */

#include "mod/pattern.h"

#include <ctype.h>
#include <string.h>

static bool in_class(unsigned char byte, unsigned char class) {
    static const char letters[] = "acdglpsuwx";
    static int (*const tests[])(int) = {isalpha, iscntrl, isdigit, isgraph, islower,
                                        ispunct, isspace, isupper, isalnum, isxdigit};
    bool negated = class >= 'A' && class <= 'Z';
    const char *letter = memchr(letters, negated ? class - 'A' + 'a' : class, sizeof letters - 1);
    if (class == 'z' || class == 'Z')
        return (byte == 0) != negated;
    return letter ? (tests[letter - letters](byte) != 0) != negated : byte == class;
}

/* `set` is at its "[" and `end` just past its "]". */
static bool in_set(unsigned char byte, const char *set, const char *end) {
    const unsigned char *at = (const unsigned char *)set + 1;
    const unsigned char *last = (const unsigned char *)end - 1;
    bool negated = *at == '^';
    for (at += negated; at < last; at++) {
        bool inside = *at == byte;
        if (*at == '%') {
            inside = in_class(byte, *++at);
        } else if (at + 2 < last && at[1] == '-') {
            inside = at[0] <= byte && byte <= at[2];
            at += 2;
        }
        if (inside)
            return !negated;
    }
    return negated;
}

static bool malformed(cd_match *self, const char *problem) {
    self->problem = problem;
    return false;
}

/* Where the single-byte item at `item` ends, or NULL. */
static const char *end_of_item(cd_match *self, const char *item) {
    const char *at = item + 1, *end = self->pattern_end;
    if (*item == '%' && at == end)
        malformed(self, "malformed pattern (ends with '%')");
    if (*item != '[')
        return self->problem ? NULL : at + (*item == '%');
    at += at < end && *at == '^';
    while (at < end) {
        at += *at == '%' && at + 1 < end ? 2 : 1;
        if (at < end && *at == ']') {
            self->work -= at - item;
            return at + 1;
        }
    }
    malformed(self, "malformed pattern (missing ']')");
    return NULL;
}

static bool fits(cd_match *self, const char *at, const char *item, const char *end) {
    self->work -= end - item;
    if (at >= self->subject_end)
        return false;
    if (*item == '%')
        return in_class((unsigned char)*at, (unsigned char)item[1]);
    return *item == '[' ? in_set((unsigned char)*at, item, end) : *item == '.' || *item == *at;
}

static bool open_capture(cd_match *self) {
    if (self->captured == CD_PATTERN_CAPTURES)
        return malformed(self, "too many captures");
    bool is_position = self->next + 1 < self->pattern_end && self->next[1] == ')';
    self->captures[self->captured].start = self->at;
    self->captures[self->captured].end = NULL;
    self->open |= (uint32_t)!is_position << self->captured;
    self->captured++;
    self->next += 1 + is_position;
    return true;
}

static bool close_capture(cd_match *self) {
    if (!self->open)
        return malformed(self, "invalid pattern capture");
    int newest = 31 - __builtin_clz(self->open);
    self->captures[newest].end = self->at;
    self->open &= ~(1U << newest);
    self->next++;
    return true;
}

static bool match_balanced(cd_match *self) {
    if (self->pattern_end - self->next < 4)
        return malformed(self, "malformed pattern (missing arguments to '%b')");
    char opener = self->next[2], closer = self->next[3];
    if (self->at == self->subject_end || *self->at != opener)
        return false;
    size_t depth = 1;
    const char *at = self->at + 1;
    for (; at < self->subject_end && depth > 0; at++) {
        if (*at == closer)
            depth--;
        else if (*at == opener)
            depth++;
    }
    self->work -= at - self->at;
    self->at = at;
    self->next += 4;
    return depth == 0;
}

static bool match_frontier(cd_match *self) {
    const char *set = self->next + 2;
    if (set == self->pattern_end || *set != '[')
        return malformed(self, "missing '[' after '%f' in pattern");
    self->next = end_of_item(self, set);
    unsigned char before = self->at > self->subject ? (unsigned char)self->at[-1] : 0;
    unsigned char after = self->at < self->subject_end ? (unsigned char)*self->at : 0;
    return self->next && !in_set(before, set, self->next) && in_set(after, set, self->next);
}

static bool match_again(cd_match *self) {
    int index = self->next[1] - '1';
    if (index < 0 || index >= self->captured || (self->open >> index & 1))
        return malformed(self, "invalid capture index in pattern");
    const char *start = self->captures[index].start, *end = self->captures[index].end;
    if (!end || end - start > self->subject_end - self->at)
        return false;
    self->work -= (end - start) / 16;
    self->next += 2;
    self->at += end - start;
    return memcmp(start, self->at - (end - start), (size_t)(end - start)) == 0;
}

static bool match_item(cd_match *self) {
    const char *item = self->next, *end = end_of_item(self, item);
    if (!end)
        return false;
    int quantifier = end < self->pattern_end ? (unsigned char)*end : 0;
    bool optional = quantifier == '*' || quantifier == '?' || quantifier == '-';
    bool repeated = optional || quantifier == '+';
    self->next = end + repeated;
    if (!fits(self, self->at, item, end))
        return optional;
    const char *least = self->at + !optional;
    self->at += quantifier != '-';
    if (!repeated)
        return true;
    if (self->chosen == CD_PATTERN_CHOICES)
        return malformed(self, "pattern too complex");
    self->choices[self->chosen++] =
        (cd_choice){item, end, least, self->at, self->open, self->captured};
    self->growing = quantifier == '*' || quantifier == '+';
    return true;
}

static void grow(cd_match *self) {
    cd_choice *choice = &self->choices[self->chosen - 1];
    while (self->growing && self->work > 0) {
        self->growing = fits(self, self->at, choice->item, choice->quantifier);
        self->at += self->growing;
    }
    choice->at = self->at;
}

/* Takes one element of the pattern. */
static bool advance(cd_match *self) {
    bool is_last = self->next + 1 == self->pattern_end;
    int escaped = *self->next == '%' && !is_last ? (unsigned char)self->next[1] : 0;
    if (*self->next == '(')
        return open_capture(self);
    if (*self->next == ')')
        return close_capture(self);
    if (*self->next == '$' && is_last) {
        self->next++;
        return self->at == self->subject_end;
    }
    if (escaped == 'b')
        return match_balanced(self);
    if (escaped == 'f')
        return match_frontier(self);
    return escaped >= '0' && escaped <= '9' ? match_again(self) : match_item(self);
}

/* Tries the newest repetition that has another length left, or else the next start. */
static bool retreat(cd_match *self) {
    for (; self->chosen > 0; self->chosen--) {
        cd_choice *choice = &self->choices[self->chosen - 1];
        bool lazy = *choice->quantifier == '-';
        if (lazy ? !fits(self, choice->at, choice->item, choice->quantifier)
                 : choice->at == choice->least)
            continue;
        choice->at += lazy ? 1 : -1;
        self->at = choice->at;
        self->next = choice->quantifier + 1;
        self->open = choice->open;
        self->captured = choice->captured;
        return true;
    }
    if (self->anchored || self->start == self->subject_end)
        return false;
    self->start++;
    cd_match_begin(self);
    return true;
}

void cd_match_begin(cd_match *match) {
    match->at = match->start;
    match->next = match->pattern;
    match->problem = NULL;
    match->growing = false;
    match->captured = match->chosen = 0;
    match->open = 0;
}

cd_match_status cd_match_run(cd_match *match, long work) {
    for (match->work = work; match->work > 0; match->work--) {
        if (match->growing) {
            grow(match);
            continue;
        }
        if (match->next == match->pattern_end) {
            if (match->at != match->refused_end)
                return CD_MATCH_FOUND;
            match->chosen = 0;
        } else if (advance(match)) {
            continue;
        }
        if (match->problem)
            return CD_MATCH_MALFORMED;
        if (!retreat(match))
            return CD_MATCH_NONE;
    }
    return CD_MATCH_UNFINISHED;
}
