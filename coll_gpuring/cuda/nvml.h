/* The part of NVML's ABI that tells how GPUs are connected. Not every toolkit has its header. */
#ifndef GPURING_CUDA_NVML_H
#define GPURING_CUDA_NVML_H

#include <stdbool.h>

enum {
    NVML_SUCCESS = 0,
    NVML_MOST_LINKS = 18,
    NVML_LINK_TO_GPU = 0,
    NVML_ACROSS_SOCKETS = 50 /* NVML_TOPOLOGY_SYSTEM */
};

typedef struct {
    char legacy_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
} nvml_pci_t;

typedef struct {
    int (*nvmlInit_v2)(void);
    int (*nvmlShutdown)(void);
    int (*nvmlDeviceGetCount_v2)(unsigned *count);
    int (*nvmlDeviceGetHandleByIndex_v2)(unsigned index, void **device);
    int (*nvmlDeviceGetHandleByPciBusId_v2)(const char *bus_id, void **device);
    int (*nvmlDeviceGetPciInfo_v3)(void *device, nvml_pci_t *pci);
    int (*nvmlDeviceGetNvLinkState)(void *device, unsigned link, int *is_active);
    int (*nvmlDeviceGetNvLinkRemoteDeviceType)(void *device, unsigned link, int *type);
    int (*nvmlDeviceGetNvLinkRemotePciInfo_v2)(void *device, unsigned link, nvml_pci_t *pci);
    int (*nvmlDeviceGetTopologyCommonAncestor)(void *first, void *second, int *level);
    const char *missing;
} nvml_t;

/* Loads and initialises it. False if the machine lacks it. */
bool nvml_open(nvml_t *nvml);
void nvml_close(const nvml_t *nvml);

#endif
