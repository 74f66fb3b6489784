#include "layout.h"

#include "support/error.h"
#include "support/text.h"

bool parse_sizes(const char *text, sizes_t *sizes)
{
    *sizes = (sizes_t){0};
    char *normal = text_normalise(text);
    bool ok = normal != NULL;
    long total = 0;
    for (char *rest = normal, *term; ok && (term = strsep(&rest, "+")) != NULL;) {
        const char *repeat = strchr(term, 'x') != NULL ? strsep(&term, "x") : "1";
        long count;
        long size;
        ok = (parse_integer(repeat, 1, LAYOUT_MOST_RANKS, &count) &&
              parse_integer(term, 1, LAYOUT_MOST_RANKS, &size)) ||
             FAIL("%s; write a layout as 8x4, 4+1+3 or 2x4+3", error_cause());
        total += ok ? count * size : 0;
        ok = ok &&
             (total <= LAYOUT_MOST_RANKS || FAIL("that is more than %d in all", LAYOUT_MOST_RANKS));
        for (long i = 0; ok && i < count; i++) {
            ok = ARRAY_PUSH(*sizes, (int)size) || FAIL("out of host memory");
        }
    }
    free(normal);
    return ok;
}

int sizes_total(const sizes_t *sizes)
{
    int total = 0;
    for (int i = 0; i < sizes->count; i++) {
        total += sizes->items[i];
    }
    return total;
}

/* While the places are put in rank order, `island` holds the rank's index in its node. */
static int compare_cyclic(const void *left, const void *right)
{
    const place_t *a = left;
    const place_t *b = right;
    return a->island != b->island ? COMPARE(a->island, b->island) : COMPARE(a->node, b->node);
}

/* The GPUs lie in the order of the node's ranks. */
static void place_gpu(place_t *place, gpu_layout_t gpus, int local, int ranks)
{
    const int gpus_per_clique = gpus.link == GPUS_IN_PAIRS ? 2 : 1;
    const int clique_ranks = gpus.ranks_per_gpu * gpus_per_clique;
    const int clique = local / clique_ranks;
    const int cliques = (int)divide_up((size_t)ranks, (size_t)clique_ranks);
    place->clique = (uint64_t)clique;
    place->host_bridge = (uint64_t)clique * (uint64_t)gpus.host_bridges / (uint64_t)cliques;
}

topology_t *layout_topology(const sizes_t *nodes, const sizes_t *pods, bool cyclic,
                            gpu_layout_t gpus)
{
    const int size = sizes_total(nodes);
    place_t *places = allocate((size_t)size, sizeof *places);
    if (places == NULL) {
        return NULL;
    }
    for (int node = 0, rank = 0, pod = 0, in_pod = 0; node < nodes->count; node++) {
        for (int local = 0; local < nodes->items[node]; local++) {
            place_t *place = &places[rank++];
            *place =
                (place_t){.pod = (uint64_t)pod, .node = (uint64_t)node, .island = (uint64_t)local};
            if (gpus.link != GPUS_ON_NVLINK) {
                place_gpu(place, gpus, local, nodes->items[node]);
            }
        }
        if (pod < pods->count && ++in_pod == pods->items[pod]) {
            in_pod = 0;
            pod++;
        }
    }
    if (cyclic) {
        qsort(places, (size_t)size, sizeof *places, compare_cyclic);
    }
    for (int rank = 0; rank < size; rank++) {
        places[rank].island = 0;
    }
    topology_t *topology = topology_create(places, size);
    free(places);
    return topology;
}

topology_t *parse_layout(const char *nodes, const char *pods, bool cyclic)
{
    sizes_t node_sizes;
    sizes_t pod_sizes = {0};
    const bool parsed =
        parse_sizes(nodes, &node_sizes) && (pods == NULL || parse_sizes(pods, &pod_sizes));
    topology_t *topology =
        parsed ? layout_topology(&node_sizes, &pod_sizes, cyclic, (gpu_layout_t){GPUS_ON_NVLINK})
               : NULL;
    free(node_sizes.items);
    free(pod_sizes.items);
    return topology;
}
