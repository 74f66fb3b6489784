#include "cuda/links.h"

#include <dlfcn.h>

#include "cuda/driver.h"
#include "support/log.h"
#include "support/text.h"

/* From NVML's ABI, whose header not every toolkit has. */
enum {
    NVML_SUCCESS = 0,
    NVML_MOST_LINKS = 18
};

typedef struct {
    int (*init)(void);
    int (*shutdown)(void);
    int (*device_at)(const char *bus_id, void **device);
    int (*link_state)(void *device, unsigned link, int *is_active);
} nvml_t;

typedef struct {
    char text[32];
} bus_id_t;

static bool nvml_load(nvml_t *nvml)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (library == NULL) {
        return false;
    }
    nvml->init = (__typeof__(nvml->init))dlsym(library, "nvmlInit_v2");
    nvml->shutdown = (__typeof__(nvml->shutdown))dlsym(library, "nvmlShutdown");
    nvml->device_at =
        (__typeof__(nvml->device_at))dlsym(library, "nvmlDeviceGetHandleByPciBusId_v2");
    nvml->link_state = (__typeof__(nvml->link_state))dlsym(library, "nvmlDeviceGetNvLinkState");
    return nvml->init != NULL && nvml->shutdown != NULL && nvml->device_at != NULL &&
           nvml->link_state != NULL;
}

/* The driver says whether two GPUs have peer access, but not over what. */
static bool lacks_nvlink(const bus_id_t *bus_id)
{
    nvml_t nvml;
    if (!nvml_load(&nvml) || nvml.init() != NVML_SUCCESS) {
        return false;
    }
    void *device;
    bool lacks = nvml.device_at(bus_id->text, &device) == NVML_SUCCESS;
    for (unsigned link = 0; lacks && link < NVML_MOST_LINKS; link++) {
        int is_active = 0;
        lacks = nvml.link_state(device, link, &is_active) != NVML_SUCCESS || !is_active;
    }
    (void)nvml.shutdown(); /* the answer stands */
    return lacks;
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
    /* Starting NVML takes milliseconds, and every communicator asks. The engine's lock is held. */
    static CUdevice last_device;
    static gpu_links_t last_links;

    *links = (gpu_links_t){0};
    CUdevice own = gpu != NULL ? gpu->device : 0;
    if (gpu == NULL && (!driver_load() || driver.cuCtxGetDevice(&own) != CUDA_SUCCESS)) {
        return true;
    }
    if (last_links.identity != 0 && last_device == own) {
        *links = last_links;
        return true;
    }
    CUuuid uuid;
    bus_id_t bus_id;
    if (!CUDA(cuDeviceGetUuid, &uuid, own) || !name_island(own, &links->island) ||
        !CUDA(cuDeviceGetPCIBusId, bus_id.text, sizeof bus_id.text, own)) {
        return false;
    }
    links->identity = hash_bytes(0, &uuid, sizeof uuid) | 1;
    links->lacks_nvlink = lacks_nvlink(&bus_id);
    LOG(VERBOSE_START, "GPU %d at %s, %s", (int)own, bus_id.text,
        links->lacks_nvlink ? "without NVLink" : "taken to have NVLink");
    last_device = own;
    last_links = *links;
    return true;
}
