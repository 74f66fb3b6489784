/* The binomial tree. Member v's subtree is the members [v, v + lowest bit of v). */
#include "algorithms/stage.h"

static int subtree_end(group_t group, int top)
{
    return top == 0 ? group.size : MIN(top + lowest_bit(top), group.size);
}

static void binomial_reduce(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    for (int distance = 1; group.self + distance < subtree_end(group, group.self); distance *= 2) {
        const int child = group.self + distance;
        plan_begin_round(plan, doublings(distance));
        plan_reduce_from(plan, weight_of(group, group.self, distance),
                         holder_of(group, child, child, subtree_end(group, child) - child),
                         blocks.whole);
    }
    if (group.self > 0) {
        plan_begin_round(plan, doublings(lowest_bit(group.self)));
        plan_offer(plan, neighbour(group, -lowest_bit(group.self)), blocks.whole);
    }
}

static void binomial_reduce_cost(cost_t *cost, const fabric_t *fabric)
{
    for (int distance = 1; distance < fabric->size; distance *= 2) {
        cost_add_rounds(cost, fabric, 1, hop_round(fabric, fabric_reach(fabric, distance), 1));
    }
}

/* A subtree's blocks travel as one span, so they must lie in the members' order. */
static void gather(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    const int end = subtree_end(group, group.self);
    for (int distance = 1; group.self + distance < end; distance *= 2) {
        const int child = group.self + distance;
        plan_begin_round(plan, doublings(distance));
        plan_receive(plan, member(group, child),
                     block_run(blocks, child, subtree_end(group, child)));
    }
    if (group.self > 0) {
        plan_begin_round(plan, doublings(lowest_bit(group.self)));
        plan_offer(plan, neighbour(group, -lowest_bit(group.self)),
                   block_run(blocks, group.self, end));
    }
}

static void gather_cost(cost_t *cost, const fabric_t *fabric)
{
    for (int distance = 1; distance < fabric->size; distance *= 2) {
        const double share = (double)MIN(distance, fabric->size - distance) / fabric->size;
        cost_add_rounds(cost, fabric, 1,
                        copying(hop_round(fabric, fabric_reach(fabric, distance), share)));
    }
}

const algorithm_t algorithm_binomial = {
    .name = "binomial",
    .collectives = SERVES_ROOTED | SERVES(ALLREDUCE),
    .reduce = {binomial_reduce, logarithmic_rounds, binomial_reduce_cost},
    .gather = {gather, logarithmic_rounds, gather_cost},
};
