/* Gives a call its number, for the user, and its ordinal, for its messages. */
#ifndef GPURING_NUMBERING_H
#define GPURING_NUMBERING_H

#include "call/blocks.h"
#include "comm/state.h"

/* Open MPI returns from these two at once on a rank whose count is 0, or that has no neighbours. */
ALWAYS_INLINE bool some_ranks_may_miss(function_id_t id, form_t form)
{
    return form == FORM_BLOCKING && (id == ID_neighbor_allgather || id == ID_neighbor_alltoall);
}

/* For a call on an intracommunicator that all ranks make in the same order. */
ALWAYS_INLINE void number_call(call_t *call, function_id_t id)
{
    module_t *module = call->module;
    if (some_ranks_may_miss(id, call->form)) {
        call->ordinal = module_ordinal(module) + 1;
        return;
    }
    if (function_is_neighbourly(id)) {
        module->neighbourhood_calls++;
    } else {
        call->number = module_count_call(module);
    }
    call->ordinal = module_ordinal(module);
}

#endif
