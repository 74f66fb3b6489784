#include "algorithms/one_launch.h"

#include "cuda/flagged.h"

const algorithm_t *const one_launch_shapes[] = {&algorithm_mesh_oneshot, &algorithm_star,
                                                &algorithm_mesh, NULL};

model_t one_launch_model(const model_t *model, const topology_t *topology)
{
    model_t inside = *model;
    link_t *link = &inside.links[LINK_PEER];
    *link = model_link(model, topology, SAME_NODE);
    link->bandwidth /= FLAGGED_EXPANSION;
    /* Flagged words never go through the host. */
    inside.bridge_bandwidth /= FLAGGED_EXPANSION;
    inside.links[LINK_HOST].bandwidth = inside.bridge_bandwidth;
    /* Ranks that take turns on a GPU cannot wait for one another there, and launch again for each
     * step. */
    if (!topology_takes_turns(topology)) {
        link->latency = MAX(link->latency - model->launch, MIN(link->latency, model->gap));
        inside.launch = 0;
    }
    return inside;
}

static const char *obstacle(const topology_t *topology)
{
    if (topology->nodes.clusters > 1) {
        return "the ranks are on several nodes";
    }
    if (topology->split_nodes) {
        return "some GPUs lack peer access";
    }
    if (topology->size == 1) {
        return "there is only one rank";
    }
    return topology->size > ONE_LAUNCH_MOST_RANKS ? "it serves at most 16 ranks" : NULL;
}

static hierarchy_t one_level(const topology_t *topology, int levels)
{
    (void)topology, (void)levels;
    return (hierarchy_t){.levels = 1};
}

const algorithm_t algorithm_one_launch = {
    .name = "one_launch",
    .collectives = SERVES_REDUCTIONS,
    .obstacle = obstacle,
    .order = ORDER_BY_RANK,
    .hierarchy = one_level,
};
