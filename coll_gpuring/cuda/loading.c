/* Loads the kernels into a GPU's context. */
#include "cuda/driver.h"
#include "cuda/image.h"
#include "support/error.h"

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
    if (!CUDA(cuModuleGetFunction, &gpu->flagged_kernel, module, "flagged") ||
        !CUDA(cuModuleGetFunction, &gpu->gate_kernel, module, "lone_gate") ||
        !CUDA(cuModuleGetFunction, &gpu->round_kernel, module, "flagged_round")) {
        return false;
    }
    return CUDA(cuModuleGetFunction, &gpu->repack_kernel, module, "repack");
}

/* Adds to the error what the reader must compare. Returns false. */
static bool explain_misfit(const gpu_t *gpu)
{
    int major;
    int minor;
    int version;
    if (driver.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                                    gpu->device) != CUDA_SUCCESS ||
        driver.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                                    gpu->device) != CUDA_SUCCESS ||
        driver.cuDriverGetVersion(&version) != CUDA_SUCCESS) {
        return false;
    }
    return FAIL("%s; the GPU is sm_%d%d, its driver is for CUDA %d.%d, and gpuring was built with "
                "CUDA %d.%d",
                error_cause(), major, minor, version / 1000, version % 1000 / 10,
                CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10);
}

bool kernels_load(gpu_t *gpu)
{
    CUmodule module;
    if (!CUDA(cuModuleLoadData, &module, kernels_image)) {
        return explain_misfit(gpu);
    }
    if (!load_functions(gpu, module)) {
        /* The next attempt loads its own. If this fails too, the first error stands. */
        (void)driver.cuModuleUnload(module);
        return false;
    }
    gpu->module = module;
    return true;
}
