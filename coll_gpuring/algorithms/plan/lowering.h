/* Turns a builder's steps into a plan: chooses a buffer for every result, and orders the ops. */
#ifndef GPURING_ALGORITHMS_PLAN_LOWERING_H
#define GPURING_ALGORITHMS_PLAN_LOWERING_H

#include "algorithms/plan/builder.h"
#include "algorithms/select/topology.h"

/* How a call's two buffers relate. It is a local fact, and does not change the messages. */
typedef enum {
    BUFFERS_SEPARATE,
    BUFFERS_IN_PLACE, /* where the output overlaps the input, the output holds it */
    /* An inaccessible buffer is out of the kernels' reach. Only plain copies touch it, none a
     * carrier. */
    BUFFERS_INACCESSIBLE_INPUT,
    BUFFERS_INACCESSIBLE_OUTPUT,
    BUFFERS_COUNT,
} buffers_t;

typedef struct {
    buffers_t buffers;
    range_t input, output; /* what this rank gives and gets; either may be empty */
    bool overwrites_input; /* the output takes the memory of the input that precedes it */
    bool whole_blocks;     /* no step divides a block, and every block may have its own step */
    int source;            /* a rank that holds the whole result from the start, or -1 */
    /* If the CPU is to run the steps between this topology's nodes; otherwise NULL. */
    const topology_t *host_network;
} contract_t;

/* Fills in everything but the plan's ranks and blocks. */
bool plan_lower(const plan_builder_t *builder, const contract_t *contract, plan_t *plan);

#endif
