/* Writes and searches ledgers. A record is followed by its path and a NUL, unaligned. */

#include "workspace/ledger.h"

#include "base/io.h"

#include <stdlib.h>
#include <string.h>

cd_ledger_record cd_ledger_record_of(const struct stat *status) {
    return (cd_ledger_record){status->st_ino, cd_nanoseconds(status->st_ctim)};
}

void cd_ledger_append(cd_buffer *bytes, const char *path, size_t length, cd_ledger_record record) {
    cd_buffer_append(bytes, &record, sizeof record);
    cd_buffer_append(bytes, path, length);
    cd_buffer_append(bytes, "", 1);
}

static int by_path_then_newest(const void *left, const void *right) {
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    int order = strcmp(a, b);
    return order ? order : (a < b) - (a > b);
}

bool cd_ledger_index(cd_ledger *ledger) {
    for (size_t at = sizeof(cd_ledger_record); at < ledger->length;) {
        const char *path = ledger->bytes + at;
        if (!cd_buffer_append(&ledger->index, (const void *)&path, sizeof path))
            return false;
        at += strlen(path) + 1 + sizeof(cd_ledger_record);
    }
    if (ledger->index.length)
        qsort(ledger->index.data, ledger->index.length / sizeof(char *), sizeof(char *),
              by_path_then_newest);
    return true;
}

bool cd_ledger_find(const cd_ledger *ledger, const char *path, cd_ledger_record *record) {
    const char *const *paths = (const char *const *)ledger->index.data;
    size_t count = ledger->index.length / sizeof *paths, low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(paths[middle], path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == count || strcmp(paths[low], path) != 0)
        return false;
    memcpy(record, paths[low] - sizeof *record, sizeof *record);
    return true;
}

bool cd_ledger_matches(const cd_ledger *ledger, const char *path, const struct stat *status) {
    cd_ledger_record record;
    return cd_ledger_find(ledger, path, &record) && record.inode == status->st_ino &&
           record.changed == cd_nanoseconds(status->st_ctim);
}
