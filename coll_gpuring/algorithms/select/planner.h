/* A communicator's recent choices and plans, so that a warm call computes neither. */
#ifndef GPURING_ALGORITHMS_SELECT_PLANNER_H
#define GPURING_ALGORITHMS_SELECT_PLANNER_H

#include "algorithms/select/selection.h"

typedef struct planner planner_t;

typedef struct {
    choice_t choice;
    uint32_t fingerprint; /* of what ranks must agree on: the schedule and the tile size */
} decision_t;

/* The topology and the tuning must outlive it. NULL on failure. */
planner_t *planner_create(const topology_t *topology, const tuning_t *tuning);
void planner_destroy(planner_t *planner);

/* The sizes of one size_class share a choice. */
decision_t planner_decide(planner_t *planner, collective_t collective, size_t bytes,
                          const rule_t *rule, order_t order);

/* The plan stays valid until it is given back. NULL on failure. */
const plan_t *planner_borrow(planner_t *planner, const plan_request_t *request);
void planner_give_back(planner_t *planner, const plan_t *plan);

#endif
