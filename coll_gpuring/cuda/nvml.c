#include "cuda/nvml.h"

#include <stddef.h>

#include "support/symbols.h"

bool nvml_open(nvml_t *nvml)
{
    *nvml = (nvml_t){0};
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (library == NULL) {
        return false;
    }
    LOAD_SYMBOL(library, *nvml, nvmlInit_v2);
    LOAD_SYMBOL(library, *nvml, nvmlShutdown);
    LOAD_SYMBOL(library, *nvml, nvmlDeviceGetCount_v2);
    LOAD_SYMBOL(library, *nvml, nvmlDeviceGetHandleByIndex_v2);
    LOAD_SYMBOL(library, *nvml, nvmlDeviceGetHandleByPciBusId_v2);
    LOAD_SYMBOL(library, *nvml, nvmlDeviceGetPciInfo_v3);
    LOAD_SYMBOL(library, *nvml, nvmlDeviceGetNvLinkState);
    LOAD_SYMBOL(library, *nvml, nvmlDeviceGetNvLinkRemoteDeviceType);
    LOAD_SYMBOL(library, *nvml, nvmlDeviceGetNvLinkRemotePciInfo_v2);
    LOAD_SYMBOL(library, *nvml, nvmlDeviceGetTopologyCommonAncestor);
    return nvml->missing == NULL && nvml->nvmlInit_v2() == NVML_SUCCESS;
}

void nvml_close(const nvml_t *nvml)
{
    (void)nvml->nvmlShutdown(); /* its answers stand */
}
