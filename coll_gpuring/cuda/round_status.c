#include "cuda/round_status.h"

#include <stdlib.h>
#include <unistd.h>

#include "cuda/driver.h"
#include "support/error.h"

/* The driver registers whole pages, and each only once. */
round_status_t *round_status_create(uint64_t *device_address)
{
    const size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    round_status_t *status = aligned_alloc(page_bytes, page_bytes);
    if (status == NULL) {
        error_set("out of host memory");
        return NULL;
    }
    *status = (round_status_t){.next_round = FIRST_ROUND};
    if (!CUDA(cuMemHostRegister, status, page_bytes, CU_MEMHOSTREGISTER_DEVICEMAP)) {
        free(status);
        return NULL;
    }
    CUdeviceptr address;
    if (!CUDA(cuMemHostGetDevicePointer, &address, status, 0)) {
        /* The first error stands. */
        free_unless_in_use(status, driver.cuMemHostUnregister(status) != CUDA_SUCCESS);
        return NULL;
    }
    *device_address = address;
    return status;
}

bool round_status_destroy(gpu_t *gpu, round_status_t *status)
{
    if (status == NULL) {
        return true;
    }
    const bool is_unregistered =
        !gpu_is_alive(gpu) || IN_CONTEXT(gpu, CUDA(cuMemHostUnregister, status));
    free_unless_in_use(status, !is_unregistered);
    return is_unregistered;
}
