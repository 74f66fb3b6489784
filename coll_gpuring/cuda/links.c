#include "cuda/links.h"

#include "cuda/driver.h"
#include "cuda/nvml.h"
#include "support/array.h"
#include "support/log.h"
#include "support/text.h"

enum {
    MOST_GPUS = 64
};

/* GPUs that NVLink joins, directly or through one another. */
typedef struct {
    nvml_pci_t members[MOST_GPUS];
    int count;
    bool has_switch;
} clique_t;

/* Firmware numbers the buses depth first, so this is the order of the PCI tree. It is never 0. */
static uint64_t address_of(const nvml_pci_t *pci)
{
    return ((uint64_t)pci->domain << 16 | pci->bus << 8 | pci->device) + 1;
}

static void add_member(clique_t *clique, const nvml_pci_t *pci)
{
    for (int i = 0; i < clique->count; i++) {
        if (address_of(&clique->members[i]) == address_of(pci)) {
            return;
        }
    }
    if (clique->count < MOST_GPUS) {
        clique->members[clique->count++] = *pci;
    }
}

/* A link whose far end NVML cannot name counts as one to a switch. */
static void follow_links(const nvml_t *nvml, void *device, clique_t *clique)
{
    for (unsigned link = 0; link < NVML_MOST_LINKS; link++) {
        int is_active = 0;
        if (nvml->nvmlDeviceGetNvLinkState(device, link, &is_active) != NVML_SUCCESS ||
            !is_active) {
            continue;
        }
        int type;
        nvml_pci_t far_end;
        if (nvml->nvmlDeviceGetNvLinkRemoteDeviceType(device, link, &type) == NVML_SUCCESS &&
            type == NVML_LINK_TO_GPU &&
            nvml->nvmlDeviceGetNvLinkRemotePciInfo_v2(device, link, &far_end) == NVML_SUCCESS) {
            add_member(clique, &far_end);
        } else {
            clique->has_switch = true;
        }
    }
}

/* The address of the first GPU on the same side of the sockets' link, or 0 if NVML sees no other.
 */
static uint64_t name_host_bridge(const nvml_t *nvml, void *device, uint64_t own, unsigned gpus)
{
    uint64_t first = own;
    for (unsigned index = 0; index < gpus; index++) {
        void *other;
        nvml_pci_t pci;
        int level;
        if (nvml->nvmlDeviceGetHandleByIndex_v2(index, &other) == NVML_SUCCESS &&
            nvml->nvmlDeviceGetPciInfo_v3(other, &pci) == NVML_SUCCESS &&
            address_of(&pci) < first &&
            nvml->nvmlDeviceGetTopologyCommonAncestor(device, other, &level) == NVML_SUCCESS &&
            level < NVML_ACROSS_SOCKETS) {
            first = address_of(&pci);
        }
    }
    return gpus > 1 ? first : 0;
}

/* A clique lies under the host bridge of its first GPU. A container may hide some of its GPUs. */
static void describe_clique(const nvml_t *nvml, void *own, gpu_links_t *links)
{
    clique_t clique = {.count = 1};
    if (nvml->nvmlDeviceGetPciInfo_v3(own, &clique.members[0]) != NVML_SUCCESS) {
        return;
    }
    void *first_visible = own;
    uint64_t first = address_of(&clique.members[0]);
    for (int i = 0; i < clique.count; i++) {
        const nvml_pci_t *member = &clique.members[i];
        void *device;
        if (nvml->nvmlDeviceGetHandleByPciBusId_v2(member->bus_id, &device) == NVML_SUCCESS) {
            follow_links(nvml, device, &clique);
            first_visible = address_of(member) < first ? device : first_visible;
        }
        first = MIN(first, address_of(member));
    }
    if (!clique.has_switch) {
        links->clique = first;
        links->clique_size = clique.count;
        links->host_bridge =
            name_host_bridge(nvml, first_visible, first, (unsigned)links->gpus_in_node);
    }
}

/* The driver says whether two GPUs have peer access, but not over what. */
static void ask_nvml(gpu_links_t *links)
{
    nvml_t nvml;
    if (!nvml_open(&nvml)) {
        return;
    }
    unsigned count;
    links->gpus_in_node = nvml.nvmlDeviceGetCount_v2(&count) == NVML_SUCCESS ? (int)count : 0;
    void *device;
    if (nvml.nvmlDeviceGetHandleByPciBusId_v2(links->bus_id.text, &device) == NVML_SUCCESS) {
        describe_clique(&nvml, device, links);
    }
    nvml_close(&nvml);
}

static string_t describe_nvlink(const gpu_links_t *links)
{
    if (links->clique_size == 0) {
        return string_of("taken to have NVLink");
    }
    if (links->clique_size == 1) {
        return string_of("without NVLink");
    }
    return string_of("one of %d that NVLink joins", links->clique_size);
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
    links->has_mps = device_has_mps(own);
    LOG(VERBOSE_START, "GPU %d at %s, %s%s", (int)own, links->bus_id.text,
        describe_nvlink(links).text, links->has_mps ? ", under MPS" : "");
    driver.linked_device = own;
    driver.links = *links;
    return true;
}

bool gpu_driver_is_installed(void)
{
    return driver_load();
}
