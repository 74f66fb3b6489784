#include "algorithms/select/topology.h"

#include "support/array.h"
#include "support/error.h"

enum {
    POD,
    NODE,
    ISLAND,
    HOST_BRIDGE,
    CLIQUE,
    LABELS
};

typedef struct {
    uint64_t label[LABELS];
    int rank;
} sorted_place_t;

static int compare_labels(const sorted_place_t *a, const sorted_place_t *b, int count)
{
    for (int i = 0; i < count; i++) {
        if (a->label[i] != b->label[i]) {
            return COMPARE(a->label[i], b->label[i]);
        }
    }
    return 0;
}

static int compare_vranks(const void *left, const void *right)
{
    const sorted_place_t *a = left;
    const sorted_place_t *b = right;
    const int order = compare_labels(a, b, LABELS);
    return order != 0 ? order : COMPARE(a->rank, b->rank);
}

/* Renames each pod, node and island after its lowest rank, so that virtual ranks follow ranks if
 * they can. */
static void sort_vranks(sorted_place_t *sorted, int size)
{
    qsort(sorted, (size_t)size, sizeof *sorted, compare_vranks);
    for (int level = ISLAND; level >= POD; level--) {
        for (int begin = 0, end = 0; begin < size; begin = end) {
            int lowest = sorted[begin].rank;
            for (; end < size && compare_labels(&sorted[begin], &sorted[end], level + 1) == 0;
                 end++) {
                lowest = MIN(lowest, sorted[end].rank);
            }
            for (int i = begin; i < end; i++) {
                sorted[i].label[level] = (uint64_t)lowest;
            }
        }
    }
    for (int i = 1; i < size; i++) {
        if (compare_vranks(&sorted[i - 1], &sorted[i]) > 0) {
            qsort(sorted, (size_t)size, sizeof *sorted, compare_vranks);
            break;
        }
    }
}

static bool tier_begin(tier_t *tier, int most_clusters)
{
    tier->start = allocate((size_t)most_clusters + 1, sizeof *tier->start);
    return tier->start != NULL;
}

static void tier_end_cluster(tier_t *tier, int end)
{
    const int size = end - tier->start[tier->clusters];
    tier->smallest = tier->clusters == 0 ? size : MIN(tier->smallest, size);
    tier->largest = MAX(tier->largest, size);
    tier->start[++tier->clusters] = end;
}

static int greatest_common_divisor(int a, int b)
{
    while (b != 0) {
        const int rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static bool find_tiers(topology_t *topology, const sorted_place_t *sorted)
{
    const int size = topology->size;
    int nodes = 1;
    for (int i = 1; i < size; i++) {
        nodes += compare_labels(&sorted[i - 1], &sorted[i], NODE + 1) != 0;
    }
    if (!tier_begin(&topology->nodes, nodes) || !tier_begin(&topology->pods, nodes) ||
        !tier_begin(&topology->pod_vranks, nodes) || !tier_begin(&topology->equal_pods, nodes)) {
        return false;
    }

    int common = 0;
    for (int end = 1; end <= size; end++) {
        const sorted_place_t *last = &sorted[end - 1];
        if (end < size && compare_labels(last, last + 1, NODE + 1) == 0) {
            topology->split_nodes |= last[0].label[ISLAND] != last[1].label[ISLAND];
            continue;
        }
        tier_end_cluster(&topology->nodes, end);
        if (end == size || last[0].label[POD] != last[1].label[POD]) {
            tier_end_cluster(&topology->pods, topology->nodes.clusters);
            tier_end_cluster(&topology->pod_vranks, end);
            common = greatest_common_divisor(common, topology->nodes.clusters);
        }
    }
    for (int end = common; end <= nodes; end += common) {
        tier_end_cluster(&topology->equal_pods, end);
    }
    return true;
}

static bool share(const sorted_place_t *sorted, int first, int second, int level)
{
    return compare_labels(&sorted[first], &sorted[second], level + 1) == 0;
}

/* Under one host bridge the two halves meet in a switch or a root port, which is as narrow. */
static void find_branches(topology_t *topology, const sorted_place_t *sorted, int begin, int end)
{
    const bool has_bridges = !share(sorted, begin, end - 1, HOST_BRIDGE);
    bool is_halved = false;
    for (int vrank = begin + 1; vrank < end; vrank++) {
        const bool halves = !has_bridges && !is_halved && 2 * vrank >= begin + end &&
                            !share(sorted, vrank - 1, vrank, CLIQUE);
        if (halves || !share(sorted, vrank - 1, vrank, HOST_BRIDGE)) {
            tier_end_cluster(&topology->branches, vrank);
            is_halved = true;
        }
    }
    tier_end_cluster(&topology->branches, end);
    topology->has_bridges |= sorted[begin].label[HOST_BRIDGE] != sorted[end - 1].label[HOST_BRIDGE];
}

static bool find_tiers_in_nodes(topology_t *topology, const sorted_place_t *sorted)
{
    int cliques = 1;
    for (int i = 1; i < topology->size; i++) {
        cliques += !share(sorted, i - 1, i, CLIQUE);
    }
    const tier_t *nodes = &topology->nodes;
    if (!tier_begin(&topology->cliques, cliques) || !tier_begin(&topology->branches, cliques) ||
        !tier_begin(&topology->node_cliques, nodes->clusters)) {
        return false;
    }
    for (int node = 0; node < nodes->clusters; node++) {
        const int end = nodes->start[node + 1];
        for (int vrank = nodes->start[node] + 1; vrank < end; vrank++) {
            if (!share(sorted, vrank - 1, vrank, CLIQUE)) {
                tier_end_cluster(&topology->cliques, vrank);
            }
            topology->pcie |= sorted[vrank - 1].label[CLIQUE] != sorted[vrank].label[CLIQUE];
        }
        tier_end_cluster(&topology->cliques, end);
        tier_end_cluster(&topology->node_cliques, topology->cliques.clusters);
        find_branches(topology, sorted, nodes->start[node], end);
    }
    return true;
}

static int compare_gpus(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool count_ranks_per_gpu(topology_t *topology, const place_t *places)
{
    uint64_t *gpus = allocate((size_t)topology->size, sizeof *gpus);
    if (gpus == NULL) {
        return false;
    }
    int known = 0;
    for (int rank = 0; rank < topology->size; rank++) {
        if (places[rank].gpu != 0) {
            gpus[known++] = places[rank].gpu;
        }
    }
    qsort(gpus, (size_t)known, sizeof *gpus, compare_gpus);
    for (int i = 1, run = 1; i < known; i++) {
        run = gpus[i] == gpus[i - 1] ? run + 1 : 1;
        topology->ranks_per_gpu = MAX(topology->ranks_per_gpu, run);
    }
    free(gpus);
    return true;
}

topology_t *topology_create(const place_t *places, int size)
{
    topology_t *topology = allocate(1, sizeof *topology);
    if (topology == NULL) {
        return NULL;
    }
    *topology = (topology_t){.size = size, .ranks_per_gpu = 1, .nics = 1};
    topology->rank_at = allocate((size_t)size, sizeof *topology->rank_at);
    topology->vrank_of = allocate((size_t)size, sizeof *topology->vrank_of);
    sorted_place_t *sorted = allocate((size_t)size, sizeof *sorted);

    bool ok = topology->rank_at != NULL && topology->vrank_of != NULL && sorted != NULL;
    if (ok) {
        for (int rank = 0; rank < size; rank++) {
            const place_t *place = &places[rank];
            sorted[rank] = (sorted_place_t){
                {place->pod, place->node, place->island, place->host_bridge, place->clique}, rank};
        }
        sort_vranks(sorted, size);
        for (int vrank = 0; vrank < size; vrank++) {
            topology->rank_at[vrank] = sorted[vrank].rank;
            topology->vrank_of[sorted[vrank].rank] = vrank;
        }
        ok = find_tiers(topology, sorted) && find_tiers_in_nodes(topology, sorted) &&
             count_ranks_per_gpu(topology, places);
    }
    free(sorted);
    if (!ok) {
        topology_destroy(topology);
        return NULL;
    }
    return topology;
}

void topology_destroy(topology_t *topology)
{
    if (topology == NULL) {
        return;
    }
    free(topology->rank_at);
    free(topology->vrank_of);
    free(topology->nodes.start);
    free(topology->pods.start);
    free(topology->pod_vranks.start);
    free(topology->equal_pods.start);
    free(topology->cliques.start);
    free(topology->node_cliques.start);
    free(topology->branches.start);
    free(topology);
}

int tier_cluster_of(const tier_t *tier, int unit)
{
    int cluster;
    PARTITION_POINT(cluster, tier->clusters, tier->start[cluster + 1] <= unit);
    return cluster;
}
