/* What a rank does in a short call. It follows from the call and the locality alone. */
#ifndef GPURING_OPERATION_SHORT_ROLE_H
#define GPURING_OPERATION_SHORT_ROLE_H

#include "node/short_plan.h"
#include "operation/short/state.h"

static inline short_shape_t short_shape_of(const call_t *call)
{
    const collective_t collective = call->function->collective;
    return (short_shape_t){collective, call->vector_bytes,
                           collective_reduces(collective) ? call->vector_bytes
                                                          : call->payload_bytes};
}

/*
 * Once the locality is known. Open MPI's blocking algorithms are as fast as the leaders' own, and
 * know more about the network. But it cannot compute an average.
 */
static inline bool short_is_declined(const locality_t *locality, const call_t *call,
                                     reduction_t reduction)
{
    return locality_is_scattered(locality) && call->form == FORM_BLOCKING &&
           !reduction_is_average(reduction);
}

/* Why Open MPI gets a call that would otherwise be short. */
static inline const char *reason_for_short(const call_t *call)
{
    return call->function->collective == NO_SCHEDULE ? "no_schedule" : "small";
}

role_t role_of(const short_call_t *self);

/* The rank that leads that node. */
int leader_of_node(const locality_t *locality, const call_t *call, int node);

#endif
