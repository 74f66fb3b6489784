/*
 * How clusters of unequal size share a range. Member l of m owns part l of m. The boundaries of all
 * clusters together cut the range into strips, each of which has one owner in every cluster; those
 * owners form a group of the next level. With equal clusters, the strips are just the parts.
 */
#ifndef GPURING_ALGORITHMS_PLAN_STRIPS_H
#define GPURING_ALGORITHMS_PLAN_STRIPS_H

#include "algorithms/plan/builder.h"
#include "algorithms/select/topology.h"

typedef struct {
    int count;
    const position_t *cuts; /* count + 1 fractions of AXIS_LENGTH */
} strips_t;

/* If memory runs out, the builder fails. */
strips_t strips_of(plan_builder_t *plan, const tier_t *tier);

/* The first strip of a member; for `member == size`, the number of strips. */
int strips_first(strips_t strips, int member, int size);

/* The strip in the middle of a member's part. */
int strips_middle(strips_t strips, int member, int size);

int strips_owner(strips_t strips, int strip, int size);

#endif
