/* Algorithms in which members talk directly, and one kernel folds all operands in rank order. */
#include "algorithms/stage.h"

static int compare_ranks(const void *a, const void *b)
{
    return COMPARE(((const party_t *)a)->rank, ((const party_t *)b)->rank);
}

static void reduce_from_all(plan_builder_t *plan, group_t group, range_t range)
{
    party_t operands[PLAN_MAX_SOURCES];
    for (int i = 0; i < group.size; i++) {
        operands[i] = holder_of(group, i, i, 1);
    }
    qsort(operands, (size_t)group.size, sizeof *operands, compare_ranks);
    plan_reduce_all(plan, operands, group.size, range);
}

static void mesh_reduce_scatter(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    for (int distance = 1; distance < group.size; distance++) {
        plan_offer(plan, neighbour(group, distance), block(blocks, group.self + distance));
    }
    reduce_from_all(plan, group, block(blocks, group.self));
}

static void mesh_cost(cost_t *cost, const fabric_t *fabric)
{
    cost_add_rounds(cost, fabric, 1, mesh_round(fabric, 1.0 / fabric->size));
}

/* The root owns no block. If it did, it would receive that block's operands besides the result. */
static void mesh_reduce(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    const int owners = group.size - 1;
    for (int distance = 1; distance < group.size; distance++) {
        const int owner = wrap(group.self + distance, group.size);
        if (owner > 0) {
            plan_offer(plan, member(group, owner), part(blocks.whole, owner - 1, owners));
        }
    }
    if (group.self > 0) {
        const range_t own = part(blocks.whole, group.self - 1, owners);
        reduce_from_all(plan, group, own);
        plan_begin_round(plan, 1);
        const int delivery = plan_mark(plan);
        plan_offer(plan, member(group, 0), own);
        plan_mark_results(plan, delivery);
        return;
    }
    plan_begin_round(plan, 1);
    for (int owner = 1; owner < group.size; owner++) {
        plan_receive(plan, member(group, owner), part(blocks.whole, owner - 1, owners));
    }
}

static int two_rounds(group_t group)
{
    (void)group;
    return 2;
}

/* The results take just the links that the first round leaves idle: those into the root. */
static void mesh_reduce_cost(cost_t *cost, const fabric_t *fabric)
{
    const double share = 1.0 / (fabric->size - 1);
    cost_add_rounds(cost, fabric, 1, mesh_round(fabric, share));
    cost_add_path(cost, fabric, 1, copying(star_round(fabric, share)));
}

static void oneshot_allreduce(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    for (int distance = 1; distance < group.size; distance++) {
        plan_offer(plan, neighbour(group, distance), blocks.whole);
    }
    reduce_from_all(plan, group, blocks.whole);
}

static void oneshot_cost(cost_t *cost, const fabric_t *fabric)
{
    cost_add_rounds(cost, fabric, 1, mesh_round(fabric, 1));
}

static void oneshot_scan(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    for (int later = group.self + 1; later < group.size; later++) {
        plan_offer(plan, member(group, later), blocks.whole);
    }
    group.size = group.self + 1;
    reduce_from_all(plan, group, blocks.whole);
}

static void star_reduce(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    if (group.self == 0) {
        reduce_from_all(plan, group, blocks.whole);
    } else {
        plan_offer(plan, member(group, 0), blocks.whole);
    }
}

static void star_cost(cost_t *cost, const fabric_t *fabric)
{
    cost_add_rounds(cost, fabric, 1, star_round(fabric, 1));
}

static void gather(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    if (group.self > 0) {
        plan_offer(plan, member(group, 0), block(blocks, group.self));
    }
    for (int other = 1; group.self == 0 && other < group.size; other++) {
        plan_receive(plan, member(group, other), block(blocks, other));
    }
}

static void gather_cost(cost_t *cost, const fabric_t *fabric)
{
    cost_add_rounds(cost, fabric, 1, gather_round(fabric));
}

static void mesh_exchange(const exchange_group_t *exchange)
{
    for (int distance = 1; distance < exchange->size; distance++) {
        exchange_send(exchange, exchange->self + distance);
        exchange_receive(exchange, exchange->self - distance);
    }
}

static void mesh_exchange_cost(cost_t *cost, const fabric_t *fabric)
{
    cost_add_rounds(cost, fabric, 1, exchange_round(fabric));
}

const algorithm_t algorithm_mesh = {
    .name = "mesh",
    .collectives = SERVES_REDUCTIONS | SERVES_EXCHANGES,
    .reduce_scatter = {mesh_reduce_scatter, one_round, mesh_cost},
    .reduce = {mesh_reduce, two_rounds, mesh_reduce_cost},
    .exchange = {mesh_exchange, mesh_exchange_cost},
    .most_members = PLAN_MAX_SOURCES,
    .folds_one_block = true,
    .order = ORDER_BY_RANK,
};

const algorithm_t algorithm_mesh_oneshot = {
    .name = "mesh_oneshot",
    .collectives = SERVES(ALLREDUCE) | SERVES_SCANS,
    .scan = {oneshot_scan, .cost = oneshot_cost},
    .allreduce = {oneshot_allreduce, one_round, oneshot_cost},
    .most_members = PLAN_MAX_SOURCES,
    .order = ORDER_BY_RANK,
};

const algorithm_t algorithm_star = {
    .name = "star",
    .collectives = SERVES_ROOTED,
    .reduce = {star_reduce, one_round, star_cost},
    .gather = {gather, one_round, gather_cost},
    .most_members = PLAN_MAX_SOURCES,
    .order = ORDER_BY_RANK,
};
