/* A call on its way through a schedule. No step of it blocks. */
#ifndef GPURING_SCHEDULED_H
#define GPURING_SCHEDULED_H

#include "engine/execution.h"
#include "staging.h"

typedef enum {
    PHASE_WIRE_UP, /* in a communicator's first call */
    PHASE_PREPARE, /* connecting the plan's peers, and loading the stand-ins */
    PHASE_EXECUTE,
    PHASE_STORE,
    PHASE_COMPLETE,
} phase_t;

/* It must stay in place until it has ended. */
typedef struct {
    const call_t *call;
    reduction_t reduction;
    const rule_t *rule;
    uint64_t number;
    phase_t phase;
    staging_t staging;
    size_t *offsets; /* of a reduce_scatter's blocks */
    decision_t decision;
    const plan_t *plan;
    execution_t execution;
} scheduled_t;

/* Whether or not this and scheduled_progress succeed, scheduled_end must follow. */
bool scheduled_start(scheduled_t *scheduled, const call_t *call, reduction_t reduction,
                     const rule_t *rule);

/* Sets `busy` if anything happened. */
bool scheduled_progress(scheduled_t *scheduled, bool *busy);

static inline bool scheduled_is_complete(const scheduled_t *scheduled)
{
    return scheduled->phase == PHASE_COMPLETE;
}

bool scheduled_end(scheduled_t *scheduled, outcome_t *outcome);

#endif
