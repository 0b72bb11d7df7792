/* Parses a plan. Its memory lasts as long as the process. */

#include "sandbox/program/plan.h"

#include "base/buffer.h"
#include "sandbox/program/fail.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct cursor {
    const char *at, *end;
} cursor;

static const char *take(cursor *from, size_t length) {
    if ((size_t)(from->end - from->at) < length)
        fail("sandbox_failed", "the sandbox's plan is cut short");
    from->at += length;
    return from->at - length;
}

static const char *take_text(cursor *from, size_t *length) {
    uint32_t size;
    memcpy(&size, take(from, sizeof size), sizeof size);
    *length = size;
    return take(from, *length + 1);
}

static void *need(void *memory) {
    if (!memory)
        fail("out_of_memory", "out of memory");
    return memory;
}

plan plan_read(int fd) {
    struct stat status;
    must(fstat(fd, &status), "read the plan");
    size_t size = (size_t)status.st_size;
    char *bytes = need(malloc(size));
    must(pread(fd, bytes, size, 0) == status.st_size ? 0 : -1, "read the plan");
    cd_buffer records = {0};
    for (cursor from = {bytes, bytes + size}; from.at < from.end;) {
        record entry;
        entry.name = take_text(&from, &entry.data_length);
        memcpy(&entry.number, take(&from, sizeof entry.number), sizeof entry.number);
        entry.text = take_text(&from, &entry.data_length);
        entry.data = take_text(&from, &entry.data_length);
        cd_buffer_append(&records, &entry, sizeof entry);
    }
    return (plan){need(records.failed ? NULL : records.data), records.length / sizeof(record)};
}

bool record_is(const record *entry, const char *name) {
    return strcmp(entry->name, name) == 0;
}

static const record *find(const plan *self, const char *name) {
    for (size_t i = 0; i < self->count; i++)
        if (record_is(&self->records[i], name))
            return &self->records[i];
    return NULL;
}

int64_t plan_number(const plan *self, const char *name) {
    const record *entry = find(self, name);
    return entry ? entry->number : 0;
}

const char *plan_text(const plan *self, const char *name) {
    const record *entry = find(self, name);
    return entry ? entry->text : NULL;
}

char **plan_list(const plan *self, const char *name) {
    char **list = need(calloc(self->count + 1, sizeof *list));
    for (size_t i = 0, count = 0; i < self->count; i++)
        if (record_is(&self->records[i], name))
            list[count++] = (char *)self->records[i].text;
    return list;
}
