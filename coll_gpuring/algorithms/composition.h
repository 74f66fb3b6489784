/*
 * The ways in which a schedule's levels make up a collective. Each cuts the plan's axis into
 * blocks, and lists the steps of collective_forwards(). A flat algorithm is the case of one level.
 * If memory runs out, the builder fails.
 */
#ifndef GPURING_ALGORITHMS_COMPOSITION_H
#define GPURING_ALGORITHMS_COMPOSITION_H

#include "algorithms/schedule.h"

typedef void compose_fn(plan_builder_t *builder, const topology_t *topology,
                        const plan_request_t *request, plan_t *plan);

compose_fn compose_reduction, compose_gather, compose_exchange, compose_scan;

#endif
