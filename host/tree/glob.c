/* Matches globs without recursion. After a mismatch only the latest `*` of a name, and the latest
 * `**` of a path, need take more: whatever an earlier one could take, the later one can too. */

#include "tree/glob.h"

#include "base/io.h"

#include <stdint.h>
#include <string.h>

typedef struct span {
    const char *at, *end;
} span;

/* A pattern's head runs to the end of its last `**`. Its tail must fit the last names of a path,
 * and the head any earlier ones. */
typedef struct rule {
    size_t offset, length;
    size_t head_length, tail_offset, tail_names;
    bool negated, anchored, directories_only;
    const char *after_head; /* scratch space of cd_globs_match */
} rule;

enum {
    STRAY_BYTE = 0x110000 /* added to a byte that starts no character, to keep it apart from all */
};

static uint32_t take_character(span *text, bool bytewise) {
    const unsigned char *bytes = (const unsigned char *)text->at++;
    if (bytewise || bytes[0] < 0x80)
        return bytes[0];
    int extra = (bytes[0] >= 0xc2) + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    if (extra == 0 || bytes[0] > 0xf4 || text->end - text->at < extra)
        return STRAY_BYTE + bytes[0];
    uint32_t code = bytes[0] & (0x3fU >> extra);
    for (int i = 1; i <= extra; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return STRAY_BYTE + bytes[0];
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    if (code < least[extra] || code >= STRAY_BYTE)
        return STRAY_BYTE + bytes[0];
    text->at += extra;
    return code;
}

static uint32_t take_literal(span *pattern, bool bytewise) {
    if (*pattern->at == '\\' && pattern->at + 1 < pattern->end)
        pattern->at++;
    return take_character(pattern, bytewise);
}

/* Takes a `[:name:]` and gives its ranges as pairs of bytes, "" for an unknown name, or NULL when
 * there is none here. The locale has no say. */
static const char *take_named_class(span *pattern) {
    static const char classes[][2][10] = {
        {"alnum", "09AZaz"},   {"alpha", "AZaz"},   {"blank", "  \t\t"}, {"cntrl", "\1\37\177\177"},
        {"digit", "09"},       {"graph", "!~"},     {"lower", "az"},     {"print", " ~"},
        {"punct", "!/:@[`{~"}, {"space", "\t\r  "}, {"upper", "AZ"},     {"xdigit", "09AFaf"},
    };
    if (pattern->end - pattern->at < 4 || memcmp(pattern->at, "[:", 2) != 0)
        return NULL;
    const char *name = pattern->at + 2;
    size_t length = 0;
    while (name + length < pattern->end && name[length] >= 'a' && name[length] <= 'z')
        length++;
    if (pattern->end - (name + length) < 2 || memcmp(name + length, ":]", 2) != 0)
        return NULL;
    pattern->at = name + length + 2;
    for (size_t i = 0; i < CD_COUNT(classes); i++)
        if (strlen(classes[i][0]) == length && memcmp(classes[i][0], name, length) == 0)
            return classes[i][1];
    return "";
}

/* Takes the class that starts here. Gives whether it holds `code`, or -1 if it is malformed. */
static int take_class(span *pattern, uint32_t code, bool bytewise) {
    pattern->at++;
    bool negated = pattern->at < pattern->end && (*pattern->at == '!' || *pattern->at == '^');
    pattern->at += negated;
    bool found = false;
    for (const char *first = pattern->at; pattern->at < pattern->end;) {
        if (*pattern->at == ']' && pattern->at != first) {
            pattern->at++;
            return found != negated;
        }
        const char *ranges = take_named_class(pattern);
        if (ranges && !*ranges)
            return -1;
        if (ranges) {
            for (; *ranges; ranges += 2)
                found |= code >= (uint32_t)ranges[0] && code <= (uint32_t)ranges[1];
            continue;
        }
        uint32_t low = take_literal(pattern, bytewise);
        uint32_t high = low;
        if (pattern->end - pattern->at >= 2 && pattern->at[0] == '-' && pattern->at[1] != ']') {
            pattern->at++;
            high = take_literal(pattern, bytewise);
        }
        found |= code == low || (code >= low && code <= high);
    }
    return -1;
}

static bool take_one(span *pattern, span *text, bool bytewise) {
    uint32_t code = take_character(text, bytewise);
    if (*pattern->at == '[')
        return take_class(pattern, code, bytewise) > 0;
    if (*pattern->at != '?')
        return take_literal(pattern, bytewise) == code;
    pattern->at++;
    return true;
}

static bool match_name(span pattern, span text, bool bytewise) {
    const char *after_star = NULL;
    span retry = text;
    while (text.at < text.end) {
        if (pattern.at < pattern.end && *pattern.at == '*') {
            after_star = ++pattern.at;
            retry = text;
        } else if (pattern.at == pattern.end || !take_one(&pattern, &text, bytewise)) {
            if (!after_star)
                return false;
            take_character(&retry, bytewise);
            pattern.at = after_star;
            text = retry;
        }
    }
    while (pattern.at < pattern.end && *pattern.at == '*')
        pattern.at++;
    return pattern.at == pattern.end;
}

static span take_name(span *path) {
    const char *slash = memchr(path->at, '/', (size_t)(path->end - path->at));
    span name = {path->at, slash ? slash : path->end};
    path->at = slash ? slash + 1 : path->end;
    return name;
}

/* As take_name, but a slash inside a class separates nothing. */
static span take_part(span *pattern) {
    span part = {pattern->at, pattern->end};
    while (pattern->at < pattern->end) {
        const char *here = pattern->at;
        if (*here == '[') {
            take_class(pattern, 0, true);
        } else if (take_literal(pattern, true) == '/') {
            part.end = here;
            break;
        }
    }
    return part;
}

static bool is_double_star(span part) {
    const char *at = part.at;
    while (at < part.end && *at == '*')
        at++;
    return at == part.end && part.end - part.at >= 2;
}

/* Gives the earliest place in the path at which the head can end, or NULL. */
static const char *match_head(span head, span path, bool bytewise) {
    const char *after_stars = NULL;
    span retry = path;
    while (head.at < head.end) {
        span part = take_part(&head);
        if (is_double_star(part)) {
            after_stars = head.at;
            retry = path;
        } else if (path.at == path.end) {
            return NULL;
        } else if (!match_name(part, take_name(&path), bytewise)) {
            if (!after_stars)
                return NULL;
            take_name(&retry);
            head.at = after_stars;
            path = retry;
        }
    }
    return path.at;
}

/* A final `**` is in the tail as well, where it stands for the one name that it needs. */
static void find_tail(rule *added, span body) {
    for (span rest = body; rest.at < rest.end;) {
        span part = take_part(&rest);
        added->tail_names++;
        if (!added->anchored || !is_double_star(part))
            continue;
        bool is_last = rest.at == rest.end;
        added->head_length = (size_t)(rest.at - body.at);
        added->tail_offset = (size_t)((is_last ? part.at : rest.at) - body.at);
        added->tail_names = is_last;
    }
}

static int invalid(cd_error *error, const char *pattern, size_t length, const char *problem) {
    return cd_fail(error, "invalid", "the glob '%.*s' %s", length < 200 ? (int)length : 200,
                   pattern, problem);
}

int cd_glob_check(const char *pattern, size_t length, cd_error *error) {
    if (length > CD_GLOB_MAX_BYTES)
        return invalid(error, pattern, length, "is longer than 4096 bytes");
    if (memchr(pattern, '\0', length))
        return invalid(error, pattern, length, "holds a NUL byte");
    for (span rest = {pattern, pattern + length}; rest.at < rest.end;) {
        if (*rest.at == '\\' && rest.at + 1 == rest.end)
            return invalid(error, pattern, length, "ends in a backslash");
        if (*rest.at != '[')
            take_literal(&rest, true);
        else if (take_class(&rest, 0, true) < 0)
            return invalid(error, pattern, length, "has an unclosed or unknown [class]");
    }
    return 0;
}

bool cd_glob_match_text(const char *pattern, size_t pattern_length, const char *text,
                        size_t length) {
    return match_name((span){pattern, pattern + pattern_length}, (span){text, text + length},
                      false);
}

cd_globs cd_globs_new(const cd_heap *heap) {
    return (cd_globs){.rules.heap = heap, .text.heap = heap};
}

void cd_globs_free(cd_globs *globs) {
    cd_buffer_free(&globs->rules);
    cd_buffer_free(&globs->text);
}

int cd_globs_add(cd_globs *globs, const char *pattern, size_t length, cd_error *error) {
    if (cd_glob_check(pattern, length, error) < 0)
        return -1;
    span body = {pattern, pattern + length};
    rule added = {.offset = globs->text.length, .negated = length > 0 && *pattern == '!'};
    body.at += added.negated;
    added.directories_only = body.at < body.end && body.end[-1] == '/';
    body.end -= added.directories_only;
    added.anchored = memchr(body.at, '/', (size_t)(body.end - body.at)) != NULL;
    /* A shell completes paths with "./". In git's files that matches nothing. */
    if (!globs->bytewise && body.end - body.at > 2 && memcmp(body.at, "./", 2) == 0)
        body.at++;
    body.at += added.anchored && *body.at == '/';
    added.length = (size_t)(body.end - body.at);
    if (added.length == 0)
        return invalid(error, pattern, length, "names nothing");
    find_tail(&added, body);
    if (!cd_buffer_append(&globs->text, body.at, added.length) ||
        !cd_buffer_append(&globs->rules, &added, sizeof added))
        return cd_fail_memory(error);
    return 0;
}

int cd_globs_add_list(cd_globs *globs, const char *list, size_t length, cd_error *error) {
    for (size_t at = 0, size; at < length; at += size + 1) {
        size = strnlen(list + at, length - at);
        if (cd_globs_add(globs, list + at, size, error) < 0)
            return -1;
    }
    return 0;
}

static span pattern_of(const cd_globs *globs, const rule *each) {
    return (span){globs->text.data + each->offset, globs->text.data + each->offset + each->length};
}

static span head_of(const cd_globs *globs, const rule *each) {
    const char *start = globs->text.data + each->offset;
    return (span){start, start + each->head_length};
}

static const char *name_before(const char *path, const char *end) {
    const char *slash = memrchr(path, '/', (size_t)(end - path));
    return slash ? slash + 1 : path;
}

/* Gives the place in the path at which the tail starts, or NULL. `last` is the path's last name. */
static const char *match_tail(const cd_globs *globs, const rule *each, const char *path,
                              span last) {
    span tail = pattern_of(globs, each);
    if (!each->anchored)
        return match_name(tail, last, globs->bytewise) ? last.at : NULL;
    const char *start = last.at;
    for (size_t names = 1; names < each->tail_names; names++) {
        if (start == path)
            return NULL;
        start = name_before(path, start - 1);
    }
    if (each->head_length == 0 && start != path)
        return NULL;
    tail.at += each->tail_offset;
    for (span rest = {start, last.end}; tail.at < tail.end;)
        if (!match_name(take_part(&tail), take_name(&rest), globs->bytewise))
            return NULL;
    return start;
}

static int judge(const cd_globs *globs, const char *path, span last, bool directory,
                 bool heads_known) {
    for (int number = (int)(globs->rules.length / sizeof(rule)); number > 0; number--) {
        const rule *each = (const rule *)globs->rules.data + number - 1;
        const char *start =
            each->directories_only && !directory ? NULL : match_tail(globs, each, path, last);
        if (!start)
            continue;
        const char *after_head =
            heads_known ? each->after_head
                        : match_head(head_of(globs, each), (span){path, start}, globs->bytewise);
        if (after_head && after_head <= start)
            return each->negated ? -number : number;
    }
    return 0;
}

int cd_globs_judge(const cd_globs *globs, const char *path, size_t length, bool directory) {
    span last = {name_before(path, path + length), path + length};
    return judge(globs, path, last, directory, false);
}

/* A head ends at the same place for every directory on the way, so it is matched once. */
int cd_globs_match(cd_globs *globs, const char *path, size_t length, bool directory) {
    span rest = {path, path + length};
    for (size_t i = 0; i < globs->rules.length / sizeof(rule); i++) {
        rule *each = (rule *)globs->rules.data + i;
        each->after_head = match_head(head_of(globs, each), rest, globs->bytewise);
    }
    int verdict = 0;
    while (rest.at < rest.end && verdict <= 0) {
        span name = take_name(&rest);
        verdict = judge(globs, path, name, directory || name.end < rest.end, true);
    }
    return verdict;
}

static bool reaches_below(span pattern, span path, bool bytewise) {
    while (pattern.at < pattern.end && path.at < path.end) {
        span part = take_part(&pattern);
        if (is_double_star(part))
            return true;
        if (!match_name(part, take_name(&path), bytewise))
            return false;
    }
    return pattern.at < pattern.end;
}

bool cd_globs_reach_below(const cd_globs *globs, const char *path, size_t length) {
    for (size_t i = 0; i < globs->rules.length / sizeof(rule); i++) {
        const rule *each = (const rule *)globs->rules.data + i;
        if (!each->negated &&
            (!each->anchored ||
             reaches_below(pattern_of(globs, each), (span){path, path + length}, globs->bytewise)))
            return true;
    }
    return false;
}
