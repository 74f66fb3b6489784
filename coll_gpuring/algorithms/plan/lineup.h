/*
 * All ranks, numbered from the root: its node, the rest of its pod, and then the other pods. Unlike
 * a plain rotation, this splits no node, so a chain never returns and a tree stays aligned. Every
 * node begins at the root's local index, so that the first ranks of all nodes share a rail.
 */
#ifndef GPURING_ALGORITHMS_PLAN_LINEUP_H
#define GPURING_ALGORITHMS_PLAN_LINEUP_H

#include "algorithms/plan/builder.h"
#include "algorithms/select/topology.h"

typedef struct {
    int *ranks;
    int self;
    tier_t tiers[2]; /* the topology's nodes and pods, in this order of the ranks */
} lineup_t;

/* If memory runs out, the builder fails. */
lineup_t lineup_from(plan_builder_t *plan, const topology_t *topology, int root);

#endif
