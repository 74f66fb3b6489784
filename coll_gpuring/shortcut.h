/*
 * Recognises, in a few nanoseconds, most of the blocking calls that dispatch.c would pass on as
 * they are. Short host calls take some hundred, and gpuring must not slow them. Where it cannot
 * tell quickly it says no, which changes nothing but the speed.
 */
#ifndef GPURING_SHORTCUT_H
#define GPURING_SHORTCUT_H

#include "call/call.h"
#include "call/known_host.h"
#include "call/reductions.h"
#include "call/substitutes.h"
#include "comm/state.h"

/* In these, every rank's receive type and count tell the payload. */
static inline size_t plain_payload_bytes(const call_t *call, collective_t collective)
{
    const bool is_plain =
        call->receive.counts == 0 && collective != GATHER && collective != SCATTER;
    if (!is_plain) {
        return 0;
    }
    size_t count = (size_t)call->receive.count;
    if (collective == REDUCE_SCATTER) {
        const int size = ompi_comm_size(call->comm);
        count *= (size_t)size;
        for (int rank = 0; call->shares != 0 && rank < size; rank++) {
            count += COUNT_AT(call->shares, rank);
        }
    }
    return count * type_bytes(call->receive.type);
}

/* Gives the call the underlying component's operator. False if it cannot tell which that is. */
static inline bool substitute_operator(call_t *call, bool calls_functions)
{
    if (call->op == NULL) {
        return true;
    }
    if (!ompi_op_is_intrinsic(call->op)) {
        return calls_functions && user_operator_may_be_passed_on(call->op, call->receive.type);
    }
    ompi_op_t *op = underlying_operator_if_common(call->op, call->receive.type);
    if (op == NULL && calls_functions) {
        op = underlying_operator(call->op, call->receive.type);
    }
    call->op = op;
    return op != NULL;
}

/*
 * If so, the call is ready to be passed on. It tells more often if it may call other functions.
 * Inlined, so that of the call only what it reads is ever stored.
 */
__attribute__((always_inline)) static inline bool
takes_shortcut(call_t *call, collective_t collective, bool calls_functions)
{
    if (collective == NO_SCHEDULE || collective == ALLTOALLV || call->receive.type == NULL) {
        return false;
    }
    const size_t longest = call->module->shortcut_bytes;
    const size_t bytes = longest > 0 ? plain_payload_bytes(call, collective) : 0;
    /* After a call on a GPU the next is likely to be too, and dispatch.c would only ask again. */
    const bool asks_driver = calls_functions && !call->module->last_call_was_on_gpu;
    return bytes > 0 && bytes <= longest &&
           (collective == BCAST ||
            is_known_as_host(call->send.address,
                             call->send.type != NULL ? call->send.type : call->receive.type,
                             asks_driver)) &&
           ((collective == REDUCE && call->root != ompi_comm_rank(call->comm)) ||
            is_known_as_host(call->receive.address, call->receive.type, asks_driver)) &&
           substitute_operator(call, calls_functions);
}

#endif
