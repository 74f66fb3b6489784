#include "algorithms/stage.h"

static stage_t own_stage(const algorithm_t *algorithm, collective_t collective)
{
    return collective == ALLREDUCE ? algorithm->allreduce
           : collective == REDUCE  ? algorithm->reduce
           : collective == GATHER  ? algorithm->gather
                                   : algorithm->reduce_scatter;
}

/* The stage that the others are derived from. */
static stage_t base_stage(const algorithm_t *algorithm)
{
    return algorithm->reduce_scatter.build != NULL ? algorithm->reduce_scatter : algorithm->reduce;
}

bool stage_exists(const algorithm_t *algorithm, collective_t collective)
{
    if (collective_is_exchange(collective)) {
        return algorithm->exchange.build != NULL;
    }
    const bool derived = collective_reduces(collective) && base_stage(algorithm).build != NULL;
    return !algorithm->needs_nodes && (own_stage(algorithm, collective).build != NULL || derived);
}

void build_there_and_back(plan_builder_t *plan, stage_t stage, group_t group, blocks_t blocks)
{
    const int there = plan_mark(plan);
    stage.build(plan, group, blocks);
    plan_mirror(plan, there, plan_mark(plan));
}

void cost_there_and_back(cost_t *cost, stage_t stage, const fabric_t *fabric)
{
    const fabric_t back = fabric_mirrored(fabric);
    stage.cost(cost, fabric);
    stage.cost(cost, &back);
}

void stage_build(plan_builder_t *plan, const algorithm_t *algorithm, collective_t collective,
                 group_t group, blocks_t blocks)
{
    if (group.size == 1) {
        return;
    }
    const stage_t own = own_stage(algorithm, collective);
    if (own.build != NULL) {
        own.build(plan, group, blocks);
    } else if (collective == ALLREDUCE) {
        build_there_and_back(plan, base_stage(algorithm), group, blocks);
    } else if (collective == REDUCE) {
        algorithm->reduce_scatter.build(plan, group, blocks);
        algorithm_star.gather.build(plan, group, blocks);
    } else {
        algorithm->reduce.build(plan, group, equal_blocks(blocks.whole, group.size));
        const int scatter = plan_mark(plan);
        algorithm_binomial.gather.build(plan, group, blocks);
        plan_reverse(plan, scatter);
    }
}

void stage_cost(cost_t *cost, const algorithm_t *algorithm, collective_t collective,
                const fabric_t *fabric)
{
    if (fabric->size == 1) {
        return;
    }
    const stage_t own = own_stage(algorithm, collective);
    if (collective_is_exchange(collective)) {
        algorithm->exchange.cost(cost, fabric);
    } else if (own.build != NULL) {
        own.cost(cost, fabric);
    } else if (collective == ALLREDUCE) {
        cost_there_and_back(cost, base_stage(algorithm), fabric);
    } else if (collective == REDUCE) {
        algorithm->reduce_scatter.cost(cost, fabric);
        algorithm_star.gather.cost(cost, fabric);
    } else {
        const fabric_t scatter = fabric_mirrored(fabric);
        algorithm->reduce.cost(cost, fabric);
        algorithm_binomial.gather.cost(cost, &scatter);
    }
}
