/* Counts bytes against a budget. */

#include "stream/budget.h"

void cd_budget_reset(cd_budget *budget, uint64_t limit, bool keep_tail) {
    budget->tail_limit = keep_tail ? limit / 2 : 0;
    budget->head_limit = limit - budget->tail_limit;
    budget->total = 0;
    cd_inbox_free(&budget->tail);
}

uint64_t cd_budget_room(const cd_budget *budget) {
    return budget->total < budget->head_limit ? budget->head_limit - budget->total : 0;
}

bool cd_budget_admit(cd_budget *budget, cd_inbox *from, cd_inbox *to, size_t length) {
    if (length > cd_budget_room(budget))
        length = (size_t)cd_budget_room(budget);
    if (!cd_inbox_push(to, cd_inbox_data(from), length))
        return false;
    cd_inbox_drop(from, length);
    budget->total += length;
    return true;
}

bool cd_budget_spill(cd_budget *budget, cd_inbox *from) {
    size_t length = cd_inbox_length(from);
    size_t wanted = length < budget->tail_limit ? length : (size_t)budget->tail_limit;
    if (!cd_inbox_push(&budget->tail, cd_inbox_data(from) + length - wanted, wanted))
        return false;
    size_t held = cd_inbox_length(&budget->tail);
    if (held > budget->tail_limit)
        cd_inbox_drop(&budget->tail, held - (size_t)budget->tail_limit);
    cd_inbox_drop(from, length);
    budget->total += length;
    return true;
}
