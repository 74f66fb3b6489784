/* Runs a collective with a flat algorithm, deriving the stages that it does not define. */
#ifndef GPURING_ALGORITHMS_STAGE_H
#define GPURING_ALGORITHMS_STAGE_H

#include "algorithms/algorithm.h"

/* Every function here takes a collective that runs forwards. */

/* Whether the algorithm can run it inside a hierarchy. */
bool stage_exists(const algorithm_t *algorithm, collective_t collective);

/* For any but an exchange, which has no blocks_t. */
void stage_build(plan_builder_t *plan, const algorithm_t *algorithm, collective_t collective,
                 group_t group, blocks_t blocks);
int stage_rounds(const algorithm_t *algorithm, collective_t collective, group_t group);
void stage_cost(cost_t *cost, const algorithm_t *algorithm, collective_t collective,
                const fabric_t *fabric);

/* The most that the group of any of the tier's clusters takes, so that all go on together. */
int stage_rounds_in(const algorithm_t *algorithm, collective_t collective, const tier_t *tier);

/* For the stages that take one round, one per doubling of the distance, or one per other member. */
static inline int one_round(group_t group)
{
    (void)group;
    return 1;
}

static inline int logarithmic_rounds(group_t group)
{
    return doublings(group.size);
}

static inline int linear_rounds(group_t group)
{
    return group.size - 1;
}

/* Runs a stage and then its reversal, which makes an allreduce of reduce_scatter or reduce. */
static inline void build_there_and_back(plan_builder_t *plan, stage_t stage, group_t group,
                                        blocks_t blocks)
{
    const int there = plan_mark(plan);
    stage.build(plan, group, blocks);
    plan_mirror(plan, there, plan_mark(plan), 2 * stage.rounds(group));
}

static inline void cost_there_and_back(cost_t *cost, stage_t stage, const fabric_t *fabric)
{
    const fabric_t back = fabric_mirrored(fabric);
    stage.cost(cost, fabric);
    stage.cost(cost, &back);
}

#endif
