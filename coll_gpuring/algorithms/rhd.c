/*
 * Recursive halving and doubling, on a hypercube. If the group's size is not a power of two, its
 * first members fold in pairs, and the even one of each pair takes part for both.
 */
#include "algorithms/stage.h"

typedef struct {
    group_t group;
    int size;   /* a power of two */
    int folded; /* pairs */
    int self;   /* the corner, which a folded member shares with its partner */
    bool active;
} cube_t;

static cube_t cube_of(group_t group)
{
    const int size = highest_bit(group.size);
    const int folded = group.size - size;
    const bool paired = group.self < 2 * folded;
    return (cube_t){group, size, folded, paired ? group.self / 2 : group.self - folded,
                    !paired || group.self % 2 == 0};
}

static int first_member(cube_t cube, int corner)
{
    return corner < cube.folded ? 2 * corner : corner + cube.folded;
}

static int across(cube_t cube, int distance)
{
    return member(cube.group, first_member(cube, cube.self ^ distance));
}

/* Of the `count` corners around this one. */
static int weight_around(cube_t cube, int corner, int count)
{
    const int first = first_member(cube, corner - corner % count);
    return weight_of(cube.group, first,
                     first_member(cube, corner - corner % count + count) - first);
}

/* Of the corners that lie a multiple of `stride` from this one. */
static int weight_at_stride(cube_t cube, int corner, int stride)
{
    int weight = 0;
    for (int other = corner % stride; other < cube.size; other += stride) {
        weight += weight_around(cube, other, 1);
    }
    return weight;
}

/* A corner that has exchanged at all distances below this one, as an operand. */
static party_t subcube(cube_t cube, int corner, int distance)
{
    return (party_t){member(cube.group, first_member(cube, corner)),
                     weight_around(cube, corner, distance)};
}

static int fold_rounds(group_t group)
{
    return group.size != highest_bit(group.size);
}

static int cube_rounds(group_t group)
{
    return doublings(highest_bit(group.size));
}

static int halving_rounds(group_t group)
{
    return fold_rounds(group) + cube_rounds(group);
}

/* For the stages that end by undoing the fold. */
static int unfolding_rounds(group_t group)
{
    return halving_rounds(group) + fold_rounds(group);
}

static void fold(plan_builder_t *plan, cube_t cube, range_t whole)
{
    if (!cube.active) {
        plan_offer(plan, neighbour(cube.group, -1), whole);
    } else if (cube.self < cube.folded) {
        const int self = cube.group.self;
        plan_reduce_from(plan, weight_of(cube.group, self, 1),
                         holder_of(cube.group, self + 1, self + 1, 1), whole);
    }
}

/* A pair is split by a node's boundary at most once per node. */
static round_t fold_round(const fabric_t *fabric, double share)
{
    round_t round = pair_round(fabric, 1, share);
    round.inward = true;
    return round;
}

static bool folds(const fabric_t *fabric)
{
    return fabric->size != highest_bit(fabric->size);
}

/* Folding moves the corners apart, which spoils their alignment with the nodes. */
static round_t cube_round(const fabric_t *fabric, int distance, double share)
{
    return folds(fabric) ? shift_round(fabric, distance, share)
                         : pair_round(fabric, distance, share);
}

/* The part of the vector that a corner keeps after halving at the distances below `until`. */
static range_t kept(range_t whole, int corner, int until)
{
    for (int distance = 1; distance < until; distance *= 2) {
        whole = part(whole, (corner & distance) != 0, 2);
    }
    return whole;
}

/* Distances grow as messages shrink, so the largest messages stay inside a node. */
static void halve(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    const cube_t cube = cube_of(group);
    fold(plan, cube, blocks.whole);
    for (int distance = 1; cube.active && distance < cube.size; distance *= 2) {
        const int peer = across(cube, distance);
        plan_begin_round(plan, fold_rounds(group) + doublings(distance));
        plan_offer(plan, peer, kept(blocks.whole, cube.self ^ distance, 2 * distance));
        plan_reduce_from(plan, weight_around(cube, cube.self, distance),
                         subcube(cube, cube.self ^ distance, distance),
                         kept(blocks.whole, cube.self, 2 * distance));
    }
}

static void halve_cost(cost_t *cost, const fabric_t *fabric)
{
    cost_add_rounds(cost, fabric, folds(fabric), fold_round(fabric, 1));
    for (int distance = 1; distance < highest_bit(fabric->size); distance *= 2) {
        cost_add_rounds(cost, fabric, 1, cube_round(fabric, distance, 0.5 / distance));
    }
}

static const stage_t halving = {halve, halving_rounds, halve_cost};

static void rhd_allreduce(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    build_there_and_back(plan, halving, group, blocks);
}

static int rhd_allreduce_rounds(group_t group)
{
    return 2 * halving_rounds(group);
}

static void rhd_allreduce_cost(cost_t *cost, const fabric_t *fabric)
{
    cost_there_and_back(cost, halving, fabric);
}

static int rhd_reduce_rounds(group_t group)
{
    return halving_rounds(group) + cube_rounds(group);
}

/* After halving, the finished parts retrace the halving's steps towards corner 0. */
static void rhd_reduce(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    const cube_t cube = cube_of(group);
    halve(plan, group, blocks);
    const int gathering = plan_mark(plan);
    for (int distance = cube.size / 2; cube.active && distance > 0; distance /= 2) {
        const range_t finished = kept(blocks.whole, cube.self | distance, 2 * distance);
        plan_begin_round(plan, rhd_reduce_rounds(group) - 1 - doublings(distance));
        if (cube.self < distance) {
            plan_receive(plan, across(cube, distance), finished);
        } else if (cube.self < 2 * distance) {
            plan_offer(plan, across(cube, distance), finished);
        }
    }
    plan_mark_results(plan, gathering);
}

static void rhd_reduce_cost(cost_t *cost, const fabric_t *fabric)
{
    halve_cost(cost, fabric);
    for (int distance = 1; distance < highest_bit(fabric->size); distance *= 2) {
        round_t round = copying(pair_round(fabric, distance, 0.5 / distance));
        round.inward = true;
        cost_add_rounds(cost, fabric, 1, round);
    }
}

/* The blocks of the `count` corners around this one. */
static range_t blocks_around(cube_t cube, blocks_t blocks, int corner, int count)
{
    const int first = corner - corner % count;
    return block_run(blocks, first_member(cube, first), first_member(cube, first + count));
}

/* Blocks must end on their owners, so here the distances shrink. */
static void rhd_reduce_scatter(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    const cube_t cube = cube_of(group);
    fold(plan, cube, blocks.whole);
    for (int distance = cube.size / 2; cube.active && distance > 0; distance /= 2) {
        const int peer = across(cube, distance);
        plan_begin_round(plan, halving_rounds(group) - 1 - doublings(distance));
        plan_offer(plan, peer, blocks_around(cube, blocks, cube.self ^ distance, distance));
        plan_reduce_from(
            plan, weight_at_stride(cube, cube.self, 2 * distance),
            (party_t){peer, weight_at_stride(cube, cube.self ^ distance, 2 * distance)},
            blocks_around(cube, blocks, cube.self, distance));
    }
    plan_begin_round(plan, halving_rounds(group));
    const int unfolding = plan_mark(plan);
    if (!cube.active) {
        plan_receive(plan, neighbour(group, -1), block(blocks, group.self));
    } else if (cube.self < cube.folded) {
        plan_offer(plan, neighbour(group, +1), block(blocks, group.self + 1));
    }
    plan_mark_results(plan, unfolding);
}

static void rhd_reduce_scatter_cost(cost_t *cost, const fabric_t *fabric)
{
    const int corners = highest_bit(fabric->size);
    cost_add_rounds(cost, fabric, folds(fabric), fold_round(fabric, 1));
    for (int distance = 1; distance < corners; distance *= 2) {
        const int blocks = distance + MIN(distance, fabric->size - corners);
        cost_add_rounds(cost, fabric, 1,
                        cube_round(fabric, distance, (double)blocks / fabric->size));
    }
    cost_add_path(cost, fabric, folds(fabric), copying(fold_round(fabric, 1.0 / fabric->size)));
}

static void recursive_doubling(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    const cube_t cube = cube_of(group);
    const int before_fold = plan_mark(plan);
    fold(plan, cube, blocks.whole);
    const int after_fold = plan_mark(plan);
    for (int distance = 1; cube.active && distance < cube.size; distance *= 2) {
        /* Both compute the result, so both must put the same operand on the left. */
        const party_t operands[] = {subcube(cube, cube.self & ~distance, distance),
                                    subcube(cube, cube.self | distance, distance)};
        plan_begin_round(plan, fold_rounds(group) + doublings(distance));
        plan_offer(plan, across(cube, distance), blocks.whole);
        plan_reduce_all(plan, operands, LENGTH(operands), blocks.whole);
    }
    plan_mirror(plan, before_fold, after_fold, unfolding_rounds(group));
}

static void recursive_doubling_cost(cost_t *cost, const fabric_t *fabric)
{
    const fabric_t back = fabric_mirrored(fabric);
    cost_add_rounds(cost, fabric, folds(fabric), fold_round(fabric, 1));
    for (int distance = 1; distance < highest_bit(fabric->size); distance *= 2) {
        cost_add_rounds(cost, fabric, 1, cube_round(fabric, distance, 1));
    }
    cost_add_rounds(cost, &back, folds(fabric), fold_round(fabric, 1));
}

/* Hillis and Steele's scan: a member that has folded d vectors takes the d before them. */
static void doubling_scan(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    for (int distance = 1; distance < group.size; distance *= 2) {
        plan_begin_round(plan, doublings(distance));
        if (group.self + distance < group.size) {
            plan_offer(plan, neighbour(group, distance), blocks.whole);
        }
        if (group.self >= distance) {
            const party_t operands[] = {
                {neighbour(group, -distance), .weight = MIN(distance, group.self - distance + 1)},
                {plan->rank, .weight = distance}};
            plan_reduce_all(plan, operands, LENGTH(operands), blocks.whole);
        }
    }
}

/* Nothing wraps around, so fewer ranks of a node send than in a whole shift. */
static void doubling_scan_cost(cost_t *cost, const fabric_t *fabric)
{
    for (int distance = 1; distance < fabric->size; distance *= 2) {
        round_t round = shift_round(fabric, distance, 1);
        round.outside = MIN(round.outside, fabric->size - distance);
        round.ranks = MIN(round.ranks, fabric->size - distance);
        cost_add_rounds(cost, fabric, 1, round);
    }
}

const algorithm_t algorithm_rhd = {
    .name = "rhd",
    .collectives = SERVES_REDUCTIONS,
    .reduce_scatter = {rhd_reduce_scatter, unfolding_rounds, rhd_reduce_scatter_cost},
    .allreduce = {rhd_allreduce, rhd_allreduce_rounds, rhd_allreduce_cost},
    .reduce = {rhd_reduce, rhd_reduce_rounds, rhd_reduce_cost},
};

const algorithm_t algorithm_recursive_doubling = {
    .name = "recursive_doubling",
    .collectives = SERVES(ALLREDUCE) | SERVES_SCANS,
    .scan = {doubling_scan, .cost = doubling_scan_cost},
    .allreduce = {recursive_doubling, unfolding_rounds, recursive_doubling_cost},
};
