/* The route through a schedule. No step of it blocks. */
#ifndef GPURING_ROUTES_SCHEDULED_H
#define GPURING_ROUTES_SCHEDULED_H

#include "engine/execution.h"
#include "routes/route.h"

typedef struct scheduled {
    /* Its number among the communicator's scheduled calls, from 1; 0 until it is prepared. */
    uint64_t sequence;
    uint32_t round; /* how often a persistent call has been started */
    bool is_queued;
    TAILQ_ENTRY(scheduled) queue;

    /* The boundaries of ragged blocks; for alltoallv, of those sent and of those received. */
    size_t *offsets, *received_offsets;
    decision_t decision;
    const plan_t *plan;
    int peers_met; /* of the plan's, those that are known to be connected */

    bool executing;
    execution_t execution;
} scheduled_t;

#endif
