#include "algorithms/stage.h"

static stage_t own_stage(const algorithm_t *algorithm, collective_t collective)
{
    if (collective == ALLREDUCE) {
        return algorithm->allreduce;
    }
    if (collective == REDUCE) {
        return algorithm->reduce;
    }
    if (collective == GATHER) {
        return algorithm->gather;
    }
    return algorithm->reduce_scatter;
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

void stage_build(plan_builder_t *plan, const algorithm_t *algorithm, collective_t collective,
                 group_t group, blocks_t blocks)
{
    if (group.size == 1) {
        return;
    }
    plan_begin_round(plan, 0);
    const stage_t own = own_stage(algorithm, collective);
    if (own.build != NULL) {
        own.build(plan, group, blocks);
    } else if (collective == ALLREDUCE) {
        build_there_and_back(plan, base_stage(algorithm), group, blocks);
    } else if (collective == REDUCE) {
        algorithm->reduce_scatter.build(plan, group, blocks);
        plan_begin_round(plan, algorithm->reduce_scatter.rounds(group));
        const int gathering = plan_mark(plan);
        algorithm_star.gather.build(plan, group, blocks);
        plan_mark_results(plan, gathering);
    } else {
        algorithm->reduce.build(plan, group, equal_blocks(blocks.whole, group.size));
        const int scatter = plan_mark(plan);
        algorithm_binomial.gather.build(plan, group, blocks);
        plan_reverse(plan, scatter, stage_rounds(algorithm, collective, group));
        plan_mark_results(plan, scatter);
    }
}

int stage_rounds(const algorithm_t *algorithm, collective_t collective, group_t group)
{
    if (group.size == 1) {
        return 0;
    }
    const stage_t own = own_stage(algorithm, collective);
    if (own.build != NULL) {
        return own.rounds(group);
    }
    if (collective == ALLREDUCE) {
        return 2 * base_stage(algorithm).rounds(group);
    }
    if (collective == REDUCE) {
        return algorithm->reduce_scatter.rounds(group) + algorithm_star.gather.rounds(group);
    }
    return algorithm->reduce.rounds(group) + algorithm_binomial.gather.rounds(group);
}

int stage_rounds_in(const algorithm_t *algorithm, collective_t collective, const tier_t *tier)
{
    /* A smaller group may take longer, as in rhd if its size is not a power of two. */
    int most = 0;
    for (int size = tier->smallest; size <= tier->largest; size++) {
        const int rounds = stage_rounds(algorithm, collective, (group_t){.size = size});
        most = MAX(most, rounds);
    }
    return most;
}

/* The root sends nothing while reducing, and no other member more than half of the scatter. */
static void cost_reduce_and_scatter(cost_t *cost, const algorithm_t *algorithm,
                                    const fabric_t *fabric)
{
    const fabric_t back = fabric_mirrored(fabric);
    const int direction = fabric->mirrored ? INBOUND : OUTBOUND;
    cost_t reduce = {0};
    cost_t scatter = {0};
    algorithm->reduce.cost(&reduce, fabric);
    algorithm_binomial.gather.cost(&scatter, &back);

    algorithm->reduce.cost(cost, fabric);
    algorithm_binomial.gather.cost(cost, &back);
    cost->link_load[direction] -=
        MIN(reduce.link_load[direction], scatter.link_load[direction] / 2);
    cost->nic_load[direction] -= MIN(reduce.nic_load[direction], scatter.nic_load[direction] / 2);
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
        cost_reduce_and_scatter(cost, algorithm, fabric);
    }
}
