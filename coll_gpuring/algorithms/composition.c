/*
 * Composes a reduction, level by level. Each lower level runs reduce_scatter inside its
 * clusters, and passes every strip up to the strip's owners. The top level runs the collective
 * itself. On the way back, allreduce reverses the reduce_scatter, and reduce gathers on the root.
 */
#include "algorithms/composition.h"

#include "algorithms/plan/lineup.h"
#include "algorithms/plan/strips.h"
#include "algorithms/stage.h"

typedef struct {
    plan_builder_t *builder;
    const topology_t *topology;
    const schedule_t *schedule;
    collective_t collective; /* forwards */
    int top;                 /* level */
    strips_t strips[MAX_LEVELS];
    int64_t digit_value[MAX_LEVELS];
    /*
     * If ranks own blocks, and there are several levels: the blocks' keys, in order. A key's digits
     * are the block's strip at each lower level, and then its cluster at the top.
     */
    int64_t *keys;
    position_t block_length;
} composition_t;

/* The work of one level: a range, and the rank that holds it in each of the level's units. */
typedef struct {
    int level;
    range_t range;
    int64_t first_key;
    const int *ranks;
    int self, root;    /* units */
    const int *vranks; /* as in group_t */
} task_t;

static int64_t key_of_vrank(const composition_t *c, int vrank, int *clusters)
{
    int64_t key = 0;
    int unit = vrank;
    for (int level = 0; level < c->top; level++) {
        const tier_t *tier = c->schedule->hierarchy.tiers[level];
        clusters[level] += tier->start[clusters[level] + 1] == unit;
        key += c->digit_value[level] * strips_middle(c->strips[level],
                                                     unit - tier->start[clusters[level]],
                                                     tier_size(tier, clusters[level]));
        unit = clusters[level];
    }
    return key + unit;
}

/*
 * Orders the ranks' blocks by strip. Each block falls in a strip that its rank owns, and at every
 * level a member's blocks are contiguous, so flat algorithms can treat them as one block.
 */
static void arrange_blocks(composition_t *c, int *owners)
{
    const int size = c->topology->size;
    const int64_t clusters = c->digit_value[c->top - 1];
    const int64_t places = c->digit_value[0] / clusters * c->strips[0].count;
    int64_t *unsorted = plan_temporary(c->builder, size, sizeof *unsorted);
    c->keys = plan_temporary(c->builder, size, sizeof *c->keys);
    int *next = plan_temporary(c->builder, (int)MIN(places + 1, INT_MAX), sizeof *next);
    if (c->builder->failed) {
        return;
    }
    /* Virtual ranks are in order of their last digit already, so one counting sort by the others
     * does it.
     */
    int current_clusters[MAX_LEVELS] = {0};
    for (int vrank = 0; vrank < size; vrank++) {
        unsorted[vrank] = key_of_vrank(c, vrank, current_clusters);
        next[unsorted[vrank] / clusters + 1]++;
    }
    for (int64_t place = 1; place < places; place++) {
        next[place] += next[place - 1];
    }
    for (int vrank = 0; vrank < size; vrank++) {
        const int block = next[unsorted[vrank] / clusters]++;
        c->keys[block] = unsorted[vrank];
        owners[block] = c->topology->rank_at[vrank];
    }
}

/* Where the blocks from this key on begin. */
static position_t position_of_key(const composition_t *c, int64_t key)
{
    int slot;
    PARTITION_POINT(slot, c->topology->size, c->keys[slot] < key);
    return (position_t)slot * c->block_length;
}

static position_t strip_begin(const composition_t *c, const task_t *task, int strip)
{
    if (c->keys != NULL) {
        return position_of_key(c, task->first_key + strip * c->digit_value[task->level]);
    }
    return part_begin(task->range, c->strips[task->level].cuts[strip], AXIS_LENGTH);
}

static void build_top(composition_t *c, const task_t *task)
{
    const int size = schedule_group_size(c->topology, &c->schedule->hierarchy, c->top);
    group_t group = {.size = size,
                     .self = task->self,
                     .ranks = task->ranks,
                     .nodes = c->top == 0 ? &c->topology->nodes : NULL,
                     .channels = c->schedule->channels,
                     .vranks = task->vranks};
    blocks_t blocks = equal_blocks(task->range, size);
    if (c->keys != NULL) {
        position_t *cuts = plan_temporary(c->builder, size + 1, sizeof *cuts);
        for (int unit = 0; cuts != NULL && unit <= size; unit++) {
            cuts[unit] = strip_begin(c, task, unit);
        }
        blocks.cuts = cuts;
    }
    if (c->collective == REDUCE && c->top == 0) {
        const lineup_t lineup = lineup_from(c->builder, c->topology, task->ranks[task->root]);
        group = (group_t){.size = size, .self = lineup.self, .ranks = lineup.ranks, .channels = 1};
    } else if (c->collective == REDUCE) {
        group = group_from(group, task->root);
    }
    if (!c->builder->failed) {
        stage_build(c->builder, c->schedule->levels[c->top], c->collective, group, blocks);
    }
}

static void gather_on_root(composition_t *c, group_t group, blocks_t blocks, int root)
{
    int *slots = plan_temporary(c->builder, group.size, sizeof *slots);
    for (int i = 0; slots != NULL && i < group.size; i++) {
        slots[i] = wrap(root + i, group.size);
    }
    blocks.slots = slots;
    const int gathering = plan_mark(c->builder);
    algorithm_star.gather.build(c->builder, group_from(group, root), blocks);
    plan_mark_results(c->builder, gathering);
}

/* Where the virtual ranks of each of the tier's clusters begin, given those of its units. */
static const int *vranks_of_clusters(plan_builder_t *plan, const tier_t *tier, const int *of_units)
{
    if (of_units == NULL) {
        return tier->start;
    }
    int *vranks = plan_temporary(plan, tier->clusters + 1, sizeof *vranks);
    for (int i = 0; vranks != NULL && i <= tier->clusters; i++) {
        vranks[i] = of_units[tier->start[i]];
    }
    return vranks;
}

static void build_level(composition_t *c, const task_t *task)
{
    if (task->level >= c->top) {
        build_top(c, task);
        return;
    }
    plan_builder_t *plan = c->builder;
    const tier_t *tier = c->schedule->hierarchy.tiers[task->level];
    const strips_t strips = c->strips[task->level];
    const int cluster = tier_cluster_of(tier, task->self);
    const int start = tier->start[cluster];
    const group_t group = {.size = tier_size(tier, cluster),
                           .self = task->self - start,
                           .ranks = &task->ranks[start],
                           .channels = 1,
                           .vranks = task->vranks != NULL ? &task->vranks[start] : NULL};
    position_t *cuts = plan_temporary(plan, group.size + 1, sizeof *cuts);
    int *owners = plan_temporary(plan, tier->clusters, sizeof *owners);
    const int *vranks = vranks_of_clusters(plan, tier, task->vranks);
    if (plan->failed) {
        return;
    }
    for (int i = 0; i <= group.size; i++) {
        cuts[i] = strip_begin(c, task, strips_first(strips, i, group.size));
    }
    const blocks_t blocks = {task->range, group.size, cuts, NULL};

    const int before = plan_mark(plan);
    plan->is_partial = tier->clusters > 1;
    stage_build(plan, c->schedule->levels[task->level], REDUCE_SCATTER, group, blocks);
    plan->is_partial = false;
    const int after = plan_mark(plan);

    const int root_cluster = tier_cluster_of(tier, task->root);
    const int end = strips_first(strips, group.self + 1, group.size);
    for (int strip = strips_first(strips, group.self, group.size); strip < end; strip++) {
        for (int i = 0; i < tier->clusters; i++) {
            owners[i] =
                task->ranks[tier->start[i] + strips_owner(strips, strip, tier_size(tier, i))];
        }
        const task_t above = {task->level + 1,
                              {strip_begin(c, task, strip), strip_begin(c, task, strip + 1)},
                              task->first_key + strip * c->digit_value[task->level],
                              owners,
                              cluster,
                              root_cluster,
                              vranks};
        build_level(c, &above);
    }
    plan_delay(plan, after,
               stage_rounds_in(c->schedule->levels[task->level], REDUCE_SCATTER, tier));

    const int rounds = schedule_rounds_from(c->topology, c->schedule, c->collective, task->level);
    if (c->collective == ALLREDUCE) {
        const int way_back = plan_mark(plan);
        plan_mirror(plan, before, after, rounds);
        plan_mark_results(plan, way_back);
    } else if (c->collective == REDUCE && cluster == root_cluster) {
        plan_begin_round(plan, rounds - 1);
        gather_on_root(c, group, blocks, task->root - start);
    }
}

void compose_reduction(plan_builder_t *builder, const topology_t *topology,
                       const plan_request_t *request, plan_t *plan)
{
    composition_t c = {.builder = builder,
                       .topology = topology,
                       .schedule = &request->schedule,
                       .collective = collective_forwards(request->collective),
                       .top = request->schedule.hierarchy.levels - 1};
    builder->failed |=
        !plan_cut_axis(plan, collective_has_blocks(c.collective) ? topology->size : 1);
    c.block_length = plan->block_length;

    c.digit_value[c.top] = 1;
    int64_t digits = schedule_group_size(topology, &c.schedule->hierarchy, c.top);
    for (int level = c.top - 1; level >= 0; level--) {
        c.strips[level] = strips_of(builder, c.schedule->hierarchy.tiers[level]);
        c.digit_value[level] = c.digit_value[level + 1] * digits;
        digits = c.strips[level].count;
    }
    if (builder->failed) {
        return;
    }
    if (plan->blocks > 1 && c.top == 0) {
        memcpy(plan->block_owner, topology->rank_at, (size_t)plan->blocks * sizeof(int));
    } else if (plan->blocks > 1) {
        arrange_blocks(&c, plan->block_owner);
    }

    const task_t all = {.range = plan_block_range(plan, 0, plan->blocks),
                        .ranks = topology->rank_at,
                        .self = topology->vrank_of[request->rank],
                        .root = topology->vrank_of[request->root]};
    if (!builder->failed) {
        build_level(&c, &all);
    }
}
