/* Machines as a user describes them: "8x4" is eight groups of four, "4+1+3" three unequal ones. */
#ifndef GPURING_PLAN_LAYOUT_H
#define GPURING_PLAN_LAYOUT_H

#include "algorithms/select/topology.h"
#include "support/array.h"

enum {
    LAYOUT_MOST_RANKS = 1 << 20
};

typedef ARRAY(int) sizes_t;

typedef enum {
    GPUS_ON_NVLINK,
    GPUS_ON_PCIE,
    GPUS_IN_PAIRS /* on PCIe, with NVLink between every two neighbours */
} gpu_link_t;

/* Of every node. The counts matter only on PCIe. */
typedef struct {
    gpu_link_t link;
    int host_bridges, ranks_per_gpu;
} gpu_layout_t;

/* The caller frees the items, also on failure. */
bool parse_sizes(const char *text, sizes_t *sizes);

int sizes_total(const sizes_t *sizes);

/*
 * `nodes` counts ranks, and `pods` counts nodes or is empty. Ranks fill one node after the other,
 * or if `cyclic` go round the nodes. NULL on failure.
 */
topology_t *layout_topology(const sizes_t *nodes, const sizes_t *pods, bool cyclic,
                            gpu_layout_t gpus);

/* Both steps, for GPUs on NVLink. `pods` may be NULL. */
topology_t *parse_layout(const char *nodes, const char *pods, bool cyclic);

#endif
