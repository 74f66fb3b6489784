/* Runs a reducing collective with a flat algorithm, deriving the stages that it does not define. */
#ifndef GPURING_ALGORITHMS_STAGE_H
#define GPURING_ALGORITHMS_STAGE_H

#include "algorithms/algorithm.h"

/* Collect block b from member b on member 0. The binomial one needs the blocks in order. */
extern const stage_t star_gather, binomial_gather;

/* Whether the algorithm can run allreduce, reduce or reduce_scatter inside a hierarchy. */
bool stage_exists(const algorithm_t *algorithm, collective_t collective);

void stage_build(plan_builder_t *plan, const algorithm_t *algorithm, collective_t collective,
                 group_t group, blocks_t blocks);
void stage_cost(cost_t *cost, const algorithm_t *algorithm, collective_t collective,
                const fabric_t *fabric);

/* Runs a stage and then its reversal, which makes an allreduce of reduce_scatter or reduce. */
void build_there_and_back(plan_builder_t *plan, stage_t stage, group_t group, blocks_t blocks);
void cost_there_and_back(cost_t *cost, stage_t stage, const fabric_t *fabric);

#endif
