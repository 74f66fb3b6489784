/* The composite algorithms. They differ only in their tiers and levels; see composition.h. */
#include "algorithms/algorithm.h"

static hierarchy_t nodes_and_pods(const topology_t *topology, int levels)
{
    return (hierarchy_t){levels, {&topology->nodes, &topology->pods}};
}

static hierarchy_t outermost_groups(const topology_t *topology, int levels)
{
    (void)levels;
    return (hierarchy_t){2,
                         {topology->pods.clusters > 1 ? &topology->pod_vranks : &topology->nodes}};
}

static hierarchy_t nodes_and_equal_pods(const topology_t *topology, int levels)
{
    (void)levels;
    return (hierarchy_t){3, {&topology->nodes, &topology->equal_pods}};
}

static hierarchy_t cliques_and_nodes(const topology_t *topology, int levels)
{
    (void)levels;
    return (hierarchy_t){topology->nodes.clusters > 1 ? 3 : 2,
                         {&topology->cliques, &topology->node_cliques}};
}

static const char *obstacle_to_pairs(const topology_t *topology)
{
    if (!topology->pcie) {
        return "NVLink joins all GPUs of a node";
    }
    return topology->cliques.largest == 1 ? "NVLink joins no GPUs" : NULL;
}

const algorithm_t algorithm_hierarchical = {
    .name = "hierarchical",
    .collectives =
        SERVES_ALL & ~SERVES_SCANS, /* for an alltoallv, see operation/blocks/parcels.h */
    .hierarchy = nodes_and_pods,
};

const algorithm_t algorithm_ahc = {
    .name = "ahc",
    .collectives = SERVES_UNROOTED,
    .hierarchy = outermost_groups,
    .fixed_levels = {&algorithm_nb, &algorithm_nb},
};

const algorithm_t algorithm_nhr_hcf = {
    .name = "nhr_hcf",
    .collectives = SERVES_UNROOTED,
    .hierarchy = nodes_and_equal_pods,
    .fixed_levels = {NULL, &algorithm_nhr, &algorithm_nhr},
};

const algorithm_t algorithm_paired = {
    .name = "paired",
    .collectives = SERVES_REDUCTIONS,
    .obstacle = obstacle_to_pairs,
    .hierarchy = cliques_and_nodes,
};
