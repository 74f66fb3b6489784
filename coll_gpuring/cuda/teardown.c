/* Takes gpuring out of the contexts that it has used, as the component closes. */
#include <stdlib.h>

#include "cuda/driver.h"

static bool unload(gpu_t *gpu)
{
    streams_destroy(gpu);
    return CUDA(cuModuleUnload, gpu->module);
}

bool gpu_unload_all(void)
{
    bool ok = true;
    gpu_t *gpu;
    SLIST_FOREACH (gpu, &driver.gpus, link) {
        if (gpu_is_alive(gpu)) {
            ok &= IN_CONTEXT(gpu, unload(gpu));
        }
    }
    return ok;
}

void gpu_forget_all(void)
{
    while (!SLIST_EMPTY(&driver.gpus)) {
        gpu_t *gpu = SLIST_FIRST(&driver.gpus);
        SLIST_REMOVE_HEAD(&driver.gpus, link);
        streams_forget(gpu);
        free(gpu);
    }
}
