/* Chooses a call's route. All of its ranks must choose alike, from what they all know. */
#ifndef GPURING_OPERATION_ROUTING_H
#define GPURING_OPERATION_ROUTING_H

#include "operation/route.h"

/*
 * Open MPI creates communicators with such calls. It makes them from a progress callback, in an
 * order that differs between ranks, so they must not take a call number.
 */
static inline bool may_be_open_mpis_own(const call_t *call)
{
    const collective_t collective = call->function->collective;
    const bool reduces_an_int = (collective == ALLREDUCE || collective == REDUCE) &&
                                call->receive.type == MPI_INT && call->receive.count == 1;
    return call->form == FORM_NONBLOCKING &&
           (reduces_an_int || (collective == BCAST && call->payload_bytes == sizeof(int)) ||
            (call->op != NULL && call->payload_bytes == 0));
}

/* For a call that has been described and located. The rules are NULL if they are malformed. */
routing_t routing_of(const call_t *call, const rules_t *rules);

/* Fails if no route can serve the call. All ranks find that, so they stay in step. */
bool routing_check(const call_t *call, const routing_t *routing, const rules_t *rules);

#endif
