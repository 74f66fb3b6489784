/*
 * Runs every rank's real plan, cycle by cycle, on the machine that the cost model assumes. It is
 * what the model's closed forms are tested against, and what the timelines show.
 */
#ifndef GPURING_PLAN_SIMULATION_H
#define GPURING_PLAN_SIMULATION_H

#include "algorithms/plan/tiling.h"
#include "algorithms/select/selection.h"

/* A message on its sender's link, or a reduction if there is no peer. */
typedef struct {
    int rank, peer;
    size_t tile, bytes;
    double start, end; /* seconds */
    double arrival;
} activity_t;

typedef struct {
    double seconds;
    size_t tiles;
    size_t most_sent, most_received; /* bytes, by any node, over the network */
    ARRAY(activity_t) activities;    /* the caller frees the items */
} simulation_t;

bool simulate(const question_t *question, const choice_t *choice, int root, simulation_t *result);

/* The tiling of a vector of equal blocks. */
tiling_t tiling_for(const question_t *question, const choice_t *choice, const plan_t *plan);

/* One rank's plan, with separate buffers. NULL on failure. */
plan_t *plan_for(const question_t *question, const choice_t *choice, int rank, int root);

#endif
