/*
 * Nonuniform Bruck (NB) and the nonuniform hierarchical ring (NHR): the ring's bytes in log2(size)
 * steps, for any size. They are mirror images: NB sends upwards, NHR downwards.
 */
#include "algorithms/stage.h"

enum {
    UPWARDS = +1,
    DOWNWARDS = -1
};

/* Blocks first, first + stride, ... */
typedef struct {
    int first, stride, count;
} comb_t;

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const range_t *)a)->begin, ((const range_t *)b)->begin);
}

/* Adds the blocks to the last step. Those that were placed to be neighbours merge. */
static void extend_by_comb(plan_builder_t *plan, blocks_t blocks, comb_t comb)
{
    range_t *ranges = malloc((size_t)comb.count * sizeof *ranges);
    if (ranges == NULL) {
        plan->failed = true;
        return;
    }
    for (int i = 0; i < comb.count; i++) {
        ranges[i] = block(blocks, comb.first + i * comb.stride);
    }
    if (blocks.slots != NULL) {
        qsort(ranges, (size_t)comb.count, sizeof *ranges, compare_ranges);
    }
    for (int i = 0; i < comb.count; i++) {
        plan_extend(plan, ranges[i]);
    }
    free(ranges);
}

/* One message. */
static void step_on_comb(plan_builder_t *plan, step_fn *step, int peer, blocks_t blocks,
                         comb_t comb)
{
    step(plan, peer, (range_t){0, 0});
    extend_by_comb(plan, blocks, comb);
}

static int blocks_per_step(int size, int distance)
{
    return (size - 1 + distance) / (2 * distance);
}

/* Of a member and the `count - 1` behind it, which are those whose operands it has folded. */
static int weight_behind(group_t group, int index, int count, int direction)
{
    return weight_of(group, direction == UPWARDS ? index - count + 1 : index, count);
}

/*
 * Both operands hold the contributions of `distance` members. But fewer than that may lie between
 * the peer and the owner of the farthest block, and only those have passed that block on.
 */
static void reduce_comb(plan_builder_t *plan, group_t group, blocks_t blocks, int distance,
                        int direction)
{
    const comb_t comb = {group.self, 2 * direction * distance,
                         blocks_per_step(group.size, distance)};
    const int peer = group.self - direction * distance;
    const party_t operand = {member(group, peer), weight_behind(group, peer, distance, direction)};
    plan_reduce_from(plan, weight_behind(group, group.self, distance, direction), operand,
                     (range_t){0, 0});
    extend_by_comb(plan, blocks, comb);

    const int farthest = comb.count - 1;
    const int contributors = group.size - (2 * farthest + 1) * distance;
    if (contributors < distance) {
        plan_reweigh(plan, block(blocks, comb.first + farthest * comb.stride),
                     weight_behind(group, peer, contributors, direction));
    }
}

static void reduce_scatter(plan_builder_t *plan, group_t group, blocks_t blocks, int direction)
{
    for (int distance = 1; distance < group.size; distance *= 2) {
        const int ahead = direction * distance;
        const int count = blocks_per_step(group.size, distance);
        plan_begin_round(plan, doublings(distance));
        step_on_comb(plan, plan_offer, neighbour(group, ahead), blocks,
                     (comb_t){group.self + ahead, 2 * ahead, count});
        reduce_comb(plan, group, blocks, distance, direction);
    }
}

static void reduce_scatter_cost(cost_t *cost, const fabric_t *fabric)
{
    for (int distance = 1; distance < fabric->size; distance *= 2) {
        const double share = (double)blocks_per_step(fabric->size, distance) / fabric->size;
        cost_add_rounds(cost, fabric, 1, shift_round(fabric, distance, share));
    }
}

/* Counting in the given direction, member v + d hands the blocks v + d, v + 3d, ... to member v. */
static void gather(plan_builder_t *plan, group_t group, blocks_t blocks, int direction)
{
    const int self = wrap(direction * group.self, group.size);
    for (int distance = highest_bit(group.size - 1); distance > 0; distance /= 2) {
        const int sender = self | distance;
        if (self >= 2 * distance || sender >= group.size) {
            continue;
        }
        const comb_t comb = {direction * sender, 2 * direction * distance,
                             (group.size - 1 - sender) / (2 * distance) + 1};
        plan_begin_round(plan, doublings(group.size) - 1 - doublings(distance));
        step_on_comb(plan, self == sender ? plan_offer : plan_receive,
                     member(group, direction * (self ^ distance)), blocks, comb);
    }
}

static void gather_cost(cost_t *cost, const fabric_t *fabric)
{
    for (int distance = 1; distance < fabric->size; distance *= 2) {
        const double share = (double)blocks_per_step(fabric->size, distance) / fabric->size;
        round_t round = copying(shift_round(fabric, distance, share));
        round.inward = true;
        cost_add_rounds(cost, fabric, 1, round);
    }
}

/* Upwards, the root's node comes first. It receives from itself, or else on each of its ranks. */
static void nb_gather_cost(cost_t *cost, const fabric_t *fabric)
{
    const int size = fabric->size;
    const int near = fabric->nodes.smallest;
    for (int distance = 1; distance < size; distance *= 2) {
        const int readers = MIN(MIN(distance, size - distance), near);
        const int outside = MAX(readers - MAX(near - distance, 0), 0);
        const round_t round = {.share = (double)blocks_per_step(size, distance) / size,
                               .inside = distance < fabric->nodes.largest,
                               .outside = outside,
                               .ranks = outside,
                               .crosses_pods = fabric_reach(fabric, distance) == OTHER_POD,
                               .inward = true};
        cost_add_rounds(cost, fabric, 1, round);
    }
}

static void reduce(plan_builder_t *plan, group_t group, blocks_t blocks, int direction)
{
    reduce_scatter(plan, group, blocks, direction);
    const int gathering = plan_mark(plan);
    gather(plan, group, blocks, direction);
    plan_delay(plan, gathering, logarithmic_rounds(group));
    plan_mark_results(plan, gathering);
}

static int two_passes(group_t group)
{
    return 2 * logarithmic_rounds(group);
}

static void reduce_cost(cost_t *cost, const fabric_t *fabric)
{
    reduce_scatter_cost(cost, fabric);
    gather_cost(cost, fabric);
}

/*
 * Where no block has an owner, NHR sorts them by their low bits reversed. That makes every message
 * contiguous if the size is a power of two, and merges neighbours otherwise.
 */
static blocks_t interleaved(plan_builder_t *plan, blocks_t blocks)
{
    int *slots = plan_temporary(plan, blocks.count, sizeof *slots);
    const int classes = 2 * lowest_bit(blocks.count);
    for (int key = 0, slot = 0; slots != NULL && key < classes; key++) {
        int low_bits = 0;
        for (int bit = 1; bit < classes; bit *= 2) {
            low_bits = 2 * low_bits + ((key & bit) != 0);
        }
        for (int index = low_bits; index < blocks.count; index += classes) {
            slots[index] = slot++;
        }
    }
    blocks.slots = slots;
    return blocks;
}

static void nb_reduce_scatter(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    reduce_scatter(plan, group, blocks, UPWARDS);
}

static void nb_reduce(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    reduce(plan, group, blocks, UPWARDS);
}

static void nb_gather(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    gather(plan, group, blocks, UPWARDS);
}

static void nhr_gather(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    gather(plan, group, blocks, DOWNWARDS);
}

static void nhr_reduce_scatter(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    reduce_scatter(plan, group, blocks, DOWNWARDS);
}

static void nhr_reduce(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    reduce(plan, group, interleaved(plan, blocks), DOWNWARDS);
}

static void nhr_allreduce(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    build_there_and_back(plan, algorithm_nhr.reduce_scatter, group, interleaved(plan, blocks));
}

static void nhr_allreduce_cost(cost_t *cost, const fabric_t *fabric)
{
    cost_there_and_back(cost, algorithm_nhr.reduce_scatter, fabric);
}

const algorithm_t algorithm_nb = {
    .name = "nb",
    .collectives = SERVES_UNROOTED | SERVES_ROOTED,
    .reduce_scatter = {nb_reduce_scatter, logarithmic_rounds, reduce_scatter_cost},
    .reduce = {nb_reduce, two_passes, reduce_cost},
    .gather = {nb_gather, logarithmic_rounds, nb_gather_cost},
};

const algorithm_t algorithm_nhr = {
    .name = "nhr",
    .collectives = SERVES_UNROOTED | SERVES_ROOTED,
    .reduce_scatter = {nhr_reduce_scatter, logarithmic_rounds, reduce_scatter_cost},
    .allreduce = {nhr_allreduce, two_passes, nhr_allreduce_cost},
    .reduce = {nhr_reduce, two_passes, reduce_cost},
    .gather = {nhr_gather, logarithmic_rounds, gather_cost},
};
