/*
 * The route through a schedule. No step of it blocks. Once a nonblocking call is connected, either
 * the program's thread or the progress thread may advance it, whichever holds the engine's lock.
 */
#ifndef GPURING_OPERATION_SCHEDULED_ROUTE_H
#define GPURING_OPERATION_SCHEDULED_ROUTE_H

#include "call/blocks.h"
#include "engine/execution.h"
#include "operation/route.h"

typedef enum {
    SCHEDULED_CONNECTING, /* it needs the topology, a plan, and a handshake with the plan's peers */
    SCHEDULED_CONNECTED,  /* its execution runs, once it is admitted */
    SCHEDULED_COMPLETE,   /* and the program's thread has yet to see that */
    SCHEDULED_FAILED,     /* with the operation's error */
} scheduled_state_t;

typedef struct {
    scheduled_state_t state;
    const call_t *call;       /* the operation's, or that of its long blocks */
    selection_t *blocks;      /* those, if it is irregular; otherwise NULL */
    uint64_t sequence;        /* see sequence_of_call */
    uint64_t place_in_line;   /* see task_t */
    uint64_t *pair_sequences; /* which an irregular call's messages carry instead */
    uint32_t iteration;       /* how often a persistent call has been started */
    workspace_t *workspace;

    /* The boundaries of ragged blocks. An irregular call has those that it sends, and receives. */
    size_t *offsets, *received_offsets;
    const topology_t *topology; /* that it was planned on; NULL if it is irregular */
    decision_t decision;
    bool is_forced; /* by a rule */
    const plan_t *plan;
    int handshakes_begun, handshakes_done; /* of the plan's; the latter are known to be connected */
    execution_t execution;

    bool has_mismatch; /* its error is this message, which only the program's thread can describe */
    envelope_t mismatch;
} scheduled_t;

/* Like route_scheduled's `prepare`, for an irregular call. It takes over the selection. */
bool scheduled_prepare_blocks(operation_t *operation, selection_t *long_blocks);

/*
 * Likewise for a short call whose staging is reserved already, perhaps long after later calls were
 * prepared. The call stays out of the line, so it always advances and gets its memory.
 */
bool scheduled_adopt(operation_t *operation);

/*
 * Likewise for ROUTE_ROUNDS, which reserves the staging and ends the execution itself. The
 * selection is NULL for a regular call.
 */
bool scheduled_prepare_rounds(operation_t *operation, selection_t *blocks);

/* For the progress thread, with the engine locked. It calls nothing in Open MPI. */
void scheduled_advance_alone(operation_t *operation, bool *busy);

#endif
