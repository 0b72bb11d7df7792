/* Hands out the handles of jobs and requests, and knows a stale one. */

#include "embed/embed.h"

static bool grow(cd_embed *embed) {
    uint32_t count = embed->slot_count ? embed->slot_count * 2 : 16;
    cd_slot *slots = count ? cd_resize(&embed->heap, embed->slots, count * sizeof *slots) : NULL;
    if (!slots)
        return false;
    for (uint32_t i = embed->slot_count; i < count; i++)
        slots[i] = (cd_slot){.next_free = i + 1};
    embed->slots = slots;
    embed->slot_count = count;
    return true;
}

uint64_t cd_slot_handle(const cd_embed *embed, uint32_t index) {
    return (uint64_t)embed->slots[index].serial << 32 | index;
}

uint64_t cd_slot_take(cd_embed *embed, bool is_job) {
    if (embed->first_free == embed->slot_count && !grow(embed))
        return 0;
    uint32_t index = embed->first_free;
    embed->first_free = embed->slots[index].next_free;
    embed->last_serial = embed->last_serial % UINT32_MAX + 1;
    embed->slots[index] = (cd_slot){.serial = embed->last_serial, .is_job = is_job};
    embed->jobs += is_job;
    return cd_slot_handle(embed, index);
}

cd_slot *cd_slot_find(const cd_embed *embed, uint64_t handle) {
    uint32_t index = (uint32_t)handle, serial = (uint32_t)(handle >> 32);
    bool is_live = serial && index < embed->slot_count && embed->slots[index].serial == serial;
    return is_live ? &embed->slots[index] : NULL;
}

void cd_slot_release(cd_embed *embed, cd_slot *slot) {
    embed->jobs -= slot->is_job;
    *slot = (cd_slot){.next_free = embed->first_free};
    embed->first_free = (uint32_t)(slot - embed->slots);
}

void cd_slot_finish(cd_embed *embed, cd_slot *slot, int status, const char *json, size_t length) {
    cd_slot job = *slot;
    cd_slot_release(embed, slot);
    if (job.done && cd_embed_may_call(embed)) {
        embed->exit_status = status;
        cd_embed_swap_locale(embed);
        job.done(job.done_user, json, length);
        cd_embed_swap_locale(embed);
        embed->exit_status = -1;
    }
}
