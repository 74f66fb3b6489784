#include "algorithms/plan/lineup.h"

/* Lists a tier's units, given the order of its clusters. `listed` is the tier in that order. */
static int *list_units(plan_builder_t *plan, const tier_t *tier, const int *clusters, int root,
                       tier_t *listed)
{
    *listed = *tier;
    listed->start = plan_temporary(plan, tier->clusters + 1, sizeof *listed->start);
    int *units = plan_temporary(plan, tier->start[tier->clusters], sizeof *units);
    if (clusters == NULL || listed->start == NULL || units == NULL) {
        return NULL;
    }
    const int local = root - tier->start[tier_cluster_of(tier, root)];
    for (int i = 0; i < tier->clusters; i++) {
        const int size = tier_size(tier, clusters[i]);
        for (int along = 0; along < size; along++) {
            units[listed->start[i] + along] = tier->start[clusters[i]] + (local + along) % size;
        }
        listed->start[i + 1] = listed->start[i] + size;
    }
    return units;
}

lineup_t lineup_from(plan_builder_t *plan, const topology_t *topology, int root)
{
    const int node = topology_node_of(topology, root);
    const int pod = tier_cluster_of(&topology->pods, node);
    const tier_t machine = {.clusters = 1, .start = (int[]){0, topology->pods.clusters}};
    tier_t listed;
    lineup_t lineup = {0};

    const int *pods = list_units(plan, &machine, (int[]){0}, pod, &listed);
    const int *nodes = list_units(plan, &topology->pods, pods, node, &lineup.tiers[1]);
    int *ranks =
        list_units(plan, &topology->nodes, nodes, topology->vrank_of[root], &lineup.tiers[0]);
    for (int place = 0; ranks != NULL && place < topology->size; place++) {
        ranks[place] = topology->rank_at[ranks[place]];
        lineup.self = ranks[place] == plan->rank ? place : lineup.self;
    }
    lineup.ranks = ranks;
    return lineup;
}
