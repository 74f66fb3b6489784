/* How a rank's GPU is connected to the others of its node, for the cost model. */
#ifndef GPURING_CUDA_LINKS_H
#define GPURING_CUDA_LINKS_H

#include "cuda/gpu.h"

typedef struct {
    char text[32];
} bus_id_t;

/* All zero if the rank has no GPU yet. */
typedef struct {
    uint64_t identity; /* a hash of its UUID */
    /*
     * Names the GPUs that it reaches by peer access, alike in every process of the node that sees
     * the same ones. It is 0 if the process sees no other GPU, and so cannot tell.
     */
    uint64_t island;
    /* As in place_t. These three are 0 behind an NVSwitch, and if NVML cannot tell. */
    uint64_t host_bridge, clique;
    int clique_size;
    bool has_mps;
    bus_id_t bus_id;
    int gpus_in_node; /* also those that CUDA_VISIBLE_DEVICES hides; 0 if NVML cannot tell */
} gpu_links_t;

/* Without a GPU given, it takes that of the current context. */
bool gpu_find_links(gpu_t *gpu, gpu_links_t *links);

/* Without one, the process will never have a GPU. It does not initialise the driver. */
bool gpu_driver_is_installed(void);

#endif
