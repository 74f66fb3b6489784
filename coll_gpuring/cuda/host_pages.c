/*
 * The driver reports a virtual mapping of host pages as host memory. But only those who were
 * granted access may touch it, and the CPU need not be among them.
 */
#include "cuda/driver.h"

/* Among those with equal rights, the later is preferred. */
typedef enum {
    UNUSED_GPU, /* would need a new context */
    THE_CPU,
    USED_GPU, /* its default stream may have work on the pages */
    CURRENT_GPU,
} preference_t;

typedef struct {
    unsigned long long rights; /* none, read, or read and write, in rising order */
    preference_t preference;
} standing_t;

static bool outranks(standing_t standing, standing_t other)
{
    return standing.rights != other.rights ? standing.rights > other.rights
                                           : standing.preference > other.preference;
}

static bool find_standing(const void *pointer, int ordinal, current_t current, standing_t *standing)
{
    const CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = ordinal};
    CUdevice device;
    unsigned flags;
    int is_active;
    if (!CUDA(cuMemGetAccess, &standing->rights, &location, (CUdeviceptr)pointer) ||
        !CUDA(cuDeviceGet, &device, ordinal) ||
        !CUDA(cuDevicePrimaryCtxGetState, device, &flags, &is_active)) {
        return false;
    }
    standing->preference = is_active ? USED_GPU : UNUSED_GPU;
    if (current.context != NULL && current.device == device) {
        standing->preference = CURRENT_GPU;
    }
    return true;
}

static bool choose_user(const void *pointer, CUmemLocation host, user_t *user)
{
    standing_t best = {.preference = THE_CPU};
    current_t current;
    int count;
    if (!CUDA(cuMemGetAccess, &best.rights, &host, (CUdeviceptr)pointer) ||
        !driver_find_current(&current) || !CUDA(cuDeviceGetCount, &count)) {
        return false;
    }
    for (int ordinal = 0; ordinal < count; ordinal++) {
        standing_t standing;
        if (!find_standing(pointer, ordinal, current, &standing)) {
            return false;
        }
        if (outranks(standing, best)) {
            best = standing;
            *user =
                (user_t){.is_gpu = true,
                         .ordinal = ordinal,
                         .context = standing.preference == CURRENT_GPU ? current.context : NULL};
        }
    }
    return true;
}

bool host_pages_find_user(const void *pointer, user_t *user)
{
    *user = (user_t){.is_gpu = false};
    CUmemGenericAllocationHandle handle;
    /* Only a virtual mapping has a handle. Any other such memory is a host pool's, which the CPU
     * may use. */
    if (driver.cuMemRetainAllocationHandle(&handle, (void *)pointer) != CUDA_SUCCESS) {
        return true;
    }
    CUmemAllocationProp properties;
    const bool is_described = CUDA(cuMemGetAllocationPropertiesFromHandle, &properties, handle);
    if (!CUDA(cuMemRelease, handle) || !is_described) {
        return false;
    }
    return choose_user(pointer, properties.location, user);
}
