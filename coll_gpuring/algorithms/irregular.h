/*
 * The long blocks of an irregular call, such as an alltoallv or a halo exchange. Only the two ends
 * of a block know of it, so nothing here follows from the topology, or from a rank's other blocks.
 */
#ifndef GPURING_ALGORITHMS_IRREGULAR_H
#define GPURING_ALGORITHMS_IRREGULAR_H

#include "algorithms/schedule.h"

/* How many rounds the algorithm takes. A rank's distance gives the round of its block. */
int irregular_rounds(const algorithm_t *algorithm, int ranks);

/* Cuts the plan's axis and lists its steps, like the compositions. */
void compose_irregular(plan_builder_t *builder, const plan_request_t *request, plan_t *plan);

bool pattern_equal(const pattern_t *a, const pattern_t *b);

/* In one allocation, which the caller frees. NULL on failure. */
pattern_t *pattern_copy(const pattern_t *pattern);

#endif
