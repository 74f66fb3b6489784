/* Loads the kernels into a GPU's context. */
#include "cuda/driver.h"
#include "cuda/image.h"

/* Under lazy loading, asking for a function is what loads it. cuFuncLoad would need CUDA 12.4. */
static bool load_functions(gpu_t *gpu, CUmodule module)
{
#define KERNEL_NAME(name, T) "combine_" #name "_" #T,
    static const char *const names[REDUCTION_COUNT] = {FOR_EACH_REDUCTION(KERNEL_NAME)};

    for (int i = 0; i < REDUCTION_COUNT; i++) {
        if (!CUDA(cuModuleGetFunction, &gpu->kernels[i], module, names[i])) {
            return false;
        }
    }
    return CUDA(cuModuleGetFunction, &gpu->repack_kernel, module, "repack");
}

/* The module stays with the context, and goes with it. */
bool kernels_load(gpu_t *gpu)
{
    CUmodule module;
    if (!CUDA(cuModuleLoadData, &module, kernels_image)) {
        return false;
    }
    if (!load_functions(gpu, module)) {
        /* The next attempt loads its own. If this fails too, the first error stands. */
        (void)driver.cuModuleUnload(module);
        return false;
    }
    return true;
}
