/* A communicator's recent choices and plans, so that a warm call computes neither. */
#ifndef GPURING_ALGORITHMS_SELECT_PLANNER_H
#define GPURING_ALGORITHMS_SELECT_PLANNER_H

#include "algorithms/select/selection.h"

typedef struct planner planner_t;

typedef struct {
    choice_t choice;
    uint32_t fingerprint; /* of what ranks must agree on: the schedule and the tile size */
} decision_t;

/* NULL on failure. */
planner_t *planner_create(void);
void planner_destroy(planner_t *planner);

/* The sizes of one size_class share a choice. The topology and the tuning are always the same. */
decision_t planner_decide(planner_t *planner, question_t question);

decision_t decision_for(const choice_t *choice);

/* The plan stays valid until it is given back. NULL on failure. */
const plan_t *planner_borrow(planner_t *planner, const topology_t *topology,
                             const plan_request_t *request);
void planner_give_back(planner_t *planner, const plan_t *plan);

#endif
