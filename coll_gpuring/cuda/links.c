#include "cuda/links.h"

#include "cuda/driver.h"
#include "support/log.h"
#include "support/symbols.h"
#include "support/text.h"

/* From NVML's ABI, whose header not every toolkit has. */
enum {
    NVML_SUCCESS = 0,
    NVML_MOST_LINKS = 18
};

typedef struct {
    int (*nvmlInit_v2)(void);
    int (*nvmlShutdown)(void);
    int (*nvmlDeviceGetCount_v2)(unsigned *count);
    int (*nvmlDeviceGetHandleByPciBusId_v2)(const char *bus_id, void **device);
    int (*nvmlDeviceGetNvLinkState)(void *device, unsigned link, int *is_active);
    const char *missing;
} nvml_t;

static bool nvml_load(nvml_t *nvml)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (library == NULL) {
        return false;
    }
    LOAD_SYMBOL(library, *nvml, nvmlInit_v2);
    LOAD_SYMBOL(library, *nvml, nvmlShutdown);
    LOAD_SYMBOL(library, *nvml, nvmlDeviceGetCount_v2);
    LOAD_SYMBOL(library, *nvml, nvmlDeviceGetHandleByPciBusId_v2);
    LOAD_SYMBOL(library, *nvml, nvmlDeviceGetNvLinkState);
    return nvml->missing == NULL;
}

/* The driver says whether two GPUs have peer access, but not over what. */
static void ask_nvml(gpu_links_t *links)
{
    nvml_t nvml = {0};
    if (!nvml_load(&nvml) || nvml.nvmlInit_v2() != NVML_SUCCESS) {
        return;
    }
    unsigned count;
    links->gpus_in_node = nvml.nvmlDeviceGetCount_v2(&count) == NVML_SUCCESS ? (int)count : 0;
    void *device;
    bool lacks = nvml.nvmlDeviceGetHandleByPciBusId_v2(links->bus_id.text, &device) == NVML_SUCCESS;
    for (unsigned link = 0; lacks && link < NVML_MOST_LINKS; link++) {
        int is_active = 0;
        lacks =
            nvml.nvmlDeviceGetNvLinkState(device, link, &is_active) != NVML_SUCCESS || !is_active;
    }
    (void)nvml.nvmlShutdown(); /* the answer stands */
    links->lacks_nvlink = lacks;
}

/* Ordinals differ between processes; bus addresses do not. */
static bool name_island(CUdevice own, uint64_t *island)
{
    int count;
    if (!CUDA(cuDeviceGetCount, &count)) {
        return false;
    }
    for (int ordinal = 0; ordinal < count && count > 1; ordinal++) {
        CUdevice other;
        int reachable = 1;
        bus_id_t bus_id;
        if (!CUDA(cuDeviceGet, &other, ordinal) ||
            (other != own && !CUDA(cuDeviceCanAccessPeer, &reachable, own, other)) ||
            !CUDA(cuDeviceGetPCIBusId, bus_id.text, sizeof bus_id.text, other)) {
            return false;
        }
        *island ^= reachable ? text_hash(bus_id.text) : 0;
    }
    return true;
}

bool gpu_find_links(gpu_t *gpu, gpu_links_t *links)
{
    *links = (gpu_links_t){0};
    CUdevice own = gpu != NULL ? gpu->device : 0;
    if (gpu == NULL && (!driver_load() || driver.cuCtxGetDevice(&own) != CUDA_SUCCESS)) {
        return true;
    }
    /* Starting NVML takes milliseconds, and every communicator asks. The engine's lock is held. */
    if (driver.links.identity != 0 && driver.linked_device == own) {
        *links = driver.links;
        return true;
    }
    if (!device_identify(own, &links->identity) || !name_island(own, &links->island) ||
        !CUDA(cuDeviceGetPCIBusId, links->bus_id.text, sizeof links->bus_id.text, own)) {
        return false;
    }
    ask_nvml(links);
    LOG(VERBOSE_START, "GPU %d at %s, %s", (int)own, links->bus_id.text,
        links->lacks_nvlink ? "without NVLink" : "taken to have NVLink");
    driver.linked_device = own;
    driver.links = *links;
    return true;
}
