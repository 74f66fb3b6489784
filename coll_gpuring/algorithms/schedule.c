#include "algorithms/schedule.h"

#include "algorithms/one_launch.h"
#include "algorithms/stage.h"

int schedule_rounds_from(const topology_t *topology, const schedule_t *schedule,
                         collective_t collective, int level)
{
    const hierarchy_t *hierarchy = &schedule->hierarchy;
    const algorithm_t *algorithm = schedule->levels[level];
    if (level == hierarchy->levels - 1) {
        const group_t top = {.size = schedule_group_size(topology, hierarchy, level),
                             .nodes = level == 0 ? &topology->nodes : NULL};
        return stage_rounds(algorithm, collective, top);
    }
    const tier_t *tier = hierarchy->tiers[level];
    const int above = schedule_rounds_from(topology, schedule, collective, level + 1);
    const int up = stage_rounds_in(algorithm, collective == GATHER ? GATHER : REDUCE_SCATTER, tier);
    if (collective == ALLREDUCE) {
        return up + above + up;
    }
    if (collective == REDUCE) {
        return up + above + stage_rounds_in(&algorithm_star, GATHER, tier);
    }
    return up + above;
}

bool schedule_equal(const schedule_t *a, const schedule_t *b)
{
    return a->algorithm == b->algorithm && a->hierarchy.levels == b->hierarchy.levels &&
           a->levels[0] == b->levels[0] && a->levels[1] == b->levels[1] &&
           a->levels[2] == b->levels[2] && a->channels == b->channels &&
           a->folds_on_host == b->folds_on_host;
}

string_t schedule_name(const schedule_t *schedule)
{
    string_t name = {""};
    string_add(&name, "%s", schedule->algorithm->name);
    if (schedule_names_levels(schedule)) {
        for (int level = 0; level < schedule->hierarchy.levels; level++) {
            string_add(&name, "/%s", schedule->levels[level]->name);
        }
    }
    return name;
}

/* How a group falls into the tier's clusters, if each member stands for `per` of its units. */
static grouping_t grouping_of(const tier_t *tier, int members, int per)
{
    const int largest = MIN(MAX(tier->largest / per, 1), members);
    const bool equal = tier->smallest == tier->largest;
    const int count = members * per == tier->start[tier->clusters]
                          ? tier->clusters
                          : (members + largest - 1) / largest;
    return (grouping_t){count, count > 1 ? MAX(tier->smallest / per, 1) : largest, largest,
                        equal ? lowest_bit(largest) : 1};
}

/* For a group whose members in a node each stand for `per` ranks. */
static void find_trunk(fabric_t *fabric, int per)
{
    const topology_t *topology = fabric->topology;
    const int branch = MAX(topology->branches.largest / per, 1);
    fabric->branch = topology->pcie && branch < fabric->nodes.largest ? branch : 0;
    fabric->groups_per_trunk = per;
}

/* Places a level's group in the machine. Its members are ranks, or the tier below's clusters. */
static fabric_t fabric_of_level(const fabric_t *whole, const hierarchy_t *hierarchy, int level)
{
    const topology_t *topology = whole->topology;
    fabric_t fabric = *whole;
    fabric.size = schedule_group_size(topology, hierarchy, level);
    if (level == 0) {
        fabric.nodes = grouping_of(&topology->nodes, fabric.size, 1);
        fabric.pods = grouping_of(&topology->pod_vranks, fabric.size, 1);
        fabric.is_clique = hierarchy->tiers[0] == &topology->cliques;
        find_trunk(&fabric, 1);
        return fabric;
    }
    const tier_t *members = hierarchy->tiers[level - 1];
    if (members == &topology->cliques) {
        fabric.nodes = fabric.pods = (grouping_t){1, fabric.size, fabric.size, 1};
        find_trunk(&fabric, members->largest);
        return fabric;
    }
    fabric.nodes = fabric.pods = (grouping_t){fabric.size, 1, 1, 1};
    if (members == &topology->nodes || members == &topology->node_cliques) {
        fabric.pods = grouping_of(&topology->pods, fabric.size, 1);
    } else if (members == &topology->equal_pods) {
        fabric.pods = grouping_of(&topology->pods, fabric.size, members->largest);
    }
    return fabric;
}

/* Between unequal clusters, the smallest has to move the blocks of all the others. */
static double imbalance(const topology_t *topology, const hierarchy_t *hierarchy, int level)
{
    const int members = schedule_group_size(topology, hierarchy, level);
    if (level == 0 || members == 1 || members < hierarchy->tiers[level - 1]->clusters) {
        return 1;
    }
    const tier_t *tier = hierarchy->tiers[level - 1];
    const int units = level == 1 ? topology->size : hierarchy->tiers[level - 2]->clusters;
    return (1 - (double)tier->smallest / units) / (1 - 1.0 / tier->clusters);
}

/* A result lies in scratch if the rank does not keep it, or still offers its operand. */
static double partial_result_bytes(const fabric_t *fabric, const algorithm_t *algorithm,
                                   collective_t collective)
{
    const bool offers_whole_vectors = !stage_exists(algorithm, REDUCE_SCATTER);
    if (fabric->mirrored || (collective == ALLREDUCE && !offers_whole_vectors)) {
        return 0;
    }
    if (algorithm->folds_one_block) {
        return fabric->bytes / MAX(fabric->nodes.smallest - 1, 1);
    }
    return fabric->bytes * fabric->groups_per_rank;
}

/* Above the first level, every strip has a group. */
static void add_reduction_level(cost_t *cost, fabric_t fabric, const schedule_t *schedule,
                                int level, collective_t collective)
{
    const hierarchy_t *hierarchy = &schedule->hierarchy;
    const algorithm_t *algorithm = schedule->levels[level];
    for (int below = 0; below < level; below++) {
        const tier_t *tier = hierarchy->tiers[below];
        fabric.bytes /= tier->largest;
        fabric.groups_per_rank *= (double)tier->largest / tier->smallest;
        fabric.groups_per_node = fabric.groups_per_rank * fabric.topology->nodes.smallest;
    }
    const double scratch = partial_result_bytes(&fabric, algorithm, collective);
    cost->scratch_bytes = MAX(cost->scratch_bytes, scratch);
    if (collective == REDUCE_SCATTER) {
        fabric.bytes *= imbalance(fabric.topology, hierarchy, level);
    }
    if (level == hierarchy->levels - 1) {
        stage_cost(cost, algorithm, collective, &fabric);
        return;
    }
    stage_cost(cost, algorithm, REDUCE_SCATTER, &fabric);
    if (collective == ALLREDUCE) {
        const fabric_t back = fabric_mirrored(&fabric);
        stage_cost(cost, algorithm, REDUCE_SCATTER, &back);
    } else if (collective == REDUCE) {
        algorithm_star.gather.cost(cost, &fabric);
    }
}

/* A cluster has one group, which collects that cluster's share of the vector. */
static void add_gather_level(cost_t *cost, fabric_t fabric, const schedule_t *schedule, int level)
{
    const topology_t *topology = fabric.topology;
    if (level < schedule->hierarchy.levels - 1) {
        const tier_t *vranks = level == 0 ? &topology->nodes : &topology->pod_vranks;
        fabric.bytes *= (double)vranks->largest / topology->size;
    }
    if (schedule->algorithm != &algorithm_star) {
        cost->scratch_bytes = MAX(cost->scratch_bytes, fabric.bytes);
    }
    fabric.bytes *= imbalance(topology, &schedule->hierarchy, level);
    stage_cost(cost, schedule->levels[level], GATHER, &fabric);
}

/* Every rank moves a whole vector at every level. */
static void add_exchange_level(cost_t *cost, fabric_t fabric, const schedule_t *schedule, int level)
{
    if (level > 0) {
        fabric.groups_per_node = fabric.topology->nodes.largest;
    }
    /* For the input of a call in place. Blocks in transit lie beyond those of the output. */
    cost->scratch_bytes += level == 1 ? 2 * fabric.bytes : fabric.bytes;
    stage_cost(cost, schedule->levels[level], ALLTOALL, &fabric);
}

/* Partial results take turns in the output and in scratch. */
static void add_scan(cost_t *cost, fabric_t fabric, const schedule_t *schedule,
                     collective_t collective)
{
    if (collective == EXSCAN && fabric.size > 1) {
        cost_add_rounds(cost, &fabric, 1, copying(shift_round(&fabric, 1, 1)));
        fabric.size--;
        fabric.nodes.largest = MIN(fabric.nodes.largest, fabric.size - (fabric.nodes.count > 1));
    }
    if (fabric.size > 1) {
        cost->scratch_bytes = fabric.bytes;
        schedule->algorithm->scan.cost(cost, &fabric);
    }
}

cost_t schedule_cost(const topology_t *topology, const model_t *model, const schedule_t *schedule,
                     collective_t collective, double tile_bytes)
{
    const collective_t forwards = collective_forwards(collective);
    const model_t of_steps =
        schedule_is_one_launch(schedule) ? one_launch_model(model, topology) : *model;
    const fabric_t whole = {.model = &of_steps,
                            .topology = topology,
                            .channels = schedule->channels,
                            .bytes = tile_bytes,
                            .groups_per_rank = 1,
                            .groups_per_node = 1,
                            .mirrored = forwards != collective};
    cost_t cost = {.launch = model_launch(model, topology)};
    if (schedule->folds_on_host) {
        cost.path = model->launch * 1e-6; /* which brings the share to the host */
    }
    for (int level = 0; level < schedule->hierarchy.levels; level++) {
        fabric_t fabric = fabric_of_level(&whole, &schedule->hierarchy, level);
        fabric.folds_on_host = schedule->folds_on_host && fabric.nodes.largest == 1;
        if (collective_is_exchange(forwards)) {
            add_exchange_level(&cost, fabric, schedule, level);
        } else if (forwards == GATHER) {
            add_gather_level(&cost, fabric, schedule, level);
        } else if (collective_is_scan(forwards)) {
            add_scan(&cost, fabric, schedule, forwards);
        } else {
            add_reduction_level(&cost, fabric, schedule, level, forwards);
        }
    }
    return cost;
}
