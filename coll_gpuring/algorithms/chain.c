/*
 * A left fold in rank order, one operand at a time, wherever the ranks are. It serves long scans,
 * and reproducible reductions that are too wide for one kernel or that round after each operand.
 */
#include "algorithms/stage.h"

/* Of consecutive ranks, among which this one has this place. */
static void pass_up(plan_builder_t *plan, int place, int ranks, blocks_t blocks)
{
    if (place > 0) {
        plan_begin_round(plan, place - 1);
        const party_t operands[] = {{plan->rank - 1, .weight = place}, {plan->rank, .weight = 1}};
        plan_reduce_all(plan, operands, LENGTH(operands), blocks.whole);
    }
    if (place < ranks - 1) {
        plan_begin_round(plan, place);
        plan_offer(plan, plan->rank + 1, blocks.whole);
    }
}

/* The last rank ends up with the result. */
static void fold_along(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    pass_up(plan, plan->rank, group.size, blocks);
}

static void chain_scan(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    pass_up(plan, group.self, group.size, blocks);
}

static void hand_over(plan_builder_t *plan, group_t group, int owner, range_t range)
{
    const int last = group.size - 1;
    plan_begin_round(plan, last);
    if (plan->rank == last && owner != last) {
        const int delivery = plan_mark(plan);
        plan_offer(plan, owner, range);
        plan_mark_results(plan, delivery);
    } else if (plan->rank == owner && owner != last) {
        plan_receive(plan, last, range);
    }
}

static void chain_allreduce(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    build_there_and_back(plan, (stage_t){fold_along, .rounds = linear_rounds}, group, blocks);
}

static void chain_reduce(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    fold_along(plan, group, blocks);
    hand_over(plan, group, member(group, 0), blocks.whole);
}

static void chain_reduce_scatter(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    fold_along(plan, group, blocks);
    for (int i = 0; i < group.size; i++) {
        hand_over(plan, group, member(group, i), block(blocks, i));
    }
}

static int allreduce_rounds(group_t group)
{
    return 2 * linear_rounds(group);
}

static int hand_over_rounds(group_t group)
{
    return linear_rounds(group) + 1;
}

/* The costs are those of ranks that fill one node after the other, and of root 0. */

static void allreduce_cost(cost_t *cost, const fabric_t *fabric)
{
    cost_there_and_back(cost, algorithm_ring.reduce, fabric);
}

static void scan_cost(cost_t *cost, const fabric_t *fabric)
{
    algorithm_ring.reduce.cost(cost, fabric);
}

static void reduce_cost(cost_t *cost, const fabric_t *fabric)
{
    algorithm_ring.reduce.cost(cost, fabric);
    cost_add_path(cost, fabric, 1,
                  copying(hop_round(fabric, fabric_reach(fabric, fabric->size), 1)));
}

static void reduce_scatter_cost(cost_t *cost, const fabric_t *fabric)
{
    const fabric_t scatter = fabric_mirrored(fabric);
    algorithm_ring.reduce.cost(cost, fabric);
    cost_add_path(cost, &scatter, 1, gather_round(&scatter));

    /* The last rank sends the blocks instead of the vector, not on top of it. */
    cost_t blocks = {0};
    cost_add_load(&blocks, &scatter, 1, gather_round(&scatter));
    cost->link_load[OUTBOUND] = MAX(cost->link_load[OUTBOUND], blocks.link_load[OUTBOUND]);
    cost->nic_load[OUTBOUND] = MAX(cost->nic_load[OUTBOUND], blocks.nic_load[OUTBOUND]);
}

const algorithm_t algorithm_chain = {
    .name = "chain",
    .collectives = SERVES(ALLREDUCE) | SERVES(REDUCE) | SERVES(REDUCE_SCATTER) | SERVES_SCANS,
    .scan = {chain_scan, .cost = scan_cost},
    .allreduce = {chain_allreduce, allreduce_rounds, allreduce_cost},
    .reduce = {chain_reduce, hand_over_rounds, reduce_cost},
    .reduce_scatter = {chain_reduce_scatter, hand_over_rounds, reduce_scatter_cost},
    .needs_nodes = true,
    .order = ORDER_BY_RANK_ROUNDING_EACH,
};
