/*
 * Composes a gather. Each level collects its clusters' blocks on their first members, which form
 * the groups of the next level. The blocks lie in the order of the lineup, so whatever a member has
 * collected is contiguous, and counts as one block there. Clusters may differ in size.
 */
#include "algorithms/composition.h"

#include "algorithms/plan/lineup.h"
#include "algorithms/stage.h"

/* The ranks that are still involved, and the boundaries of what they hold. */
typedef struct {
    int count, self;
    int *ranks;
    position_t *cuts;
} holders_t;

static void gather_among(plan_builder_t *builder, const algorithm_t *algorithm, holders_t holders,
                         int first, int size, int rounds_before)
{
    const int begin = plan_mark(builder);
    const position_t *cuts = &holders.cuts[first];
    const group_t group = {
        .size = size, .self = holders.self - first, .ranks = &holders.ranks[first], .channels = 1};
    stage_build(builder, algorithm, GATHER, group,
                (blocks_t){{cuts[0], cuts[size]}, size, cuts, NULL});
    plan_delay(builder, begin, rounds_before);
}

static holders_t keep_first_members(holders_t holders, const tier_t *tier)
{
    for (int cluster = 0; cluster < tier->clusters; cluster++) {
        holders.ranks[cluster] = holders.ranks[tier->start[cluster]];
        holders.cuts[cluster + 1] = holders.cuts[tier->start[cluster + 1]];
    }
    return (holders_t){tier->clusters, tier_cluster_of(tier, holders.self), holders.ranks,
                       holders.cuts};
}

void compose_gather(plan_builder_t *builder, const topology_t *topology,
                    const plan_request_t *request, plan_t *plan)
{
    const int size = topology->size;
    const lineup_t lineup = lineup_from(builder, topology, request->root);
    position_t *cuts = plan_temporary(builder, size + 1, sizeof *cuts);
    builder->failed |= !plan_cut_axis(plan, size);
    if (builder->failed) {
        return;
    }
    for (int place = 0; place < size; place++) {
        plan->block_owner[place] = lineup.ranks[place];
        cuts[place + 1] = cuts[place] + plan->block_length;
    }

    const schedule_t *schedule = &request->schedule;
    const int top = schedule->hierarchy.levels - 1;
    holders_t holders = {size, lineup.self, lineup.ranks, cuts};
    int rounds = 0;
    for (int level = 0; level < top; level++) {
        const tier_t *tier = &lineup.tiers[level];
        const int cluster = tier_cluster_of(tier, holders.self);
        gather_among(builder, schedule->levels[level], holders, tier->start[cluster],
                     tier_size(tier, cluster), rounds);
        rounds +=
            stage_rounds_in(schedule->levels[level], GATHER, schedule->hierarchy.tiers[level]);
        if (holders.self != tier->start[cluster]) {
            return;
        }
        holders = keep_first_members(holders, tier);
    }
    gather_among(builder, schedule->levels[top], holders, 0, holders.count, rounds);
}
