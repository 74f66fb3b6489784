#include "workload.h"

#include "cuda/image.h"
#include "support/array.h"
#include "support/error.h"

static kernel_t kernel;

static bool load_kernel(void)
{
#ifdef WITH_CUDA
    return kernel.stream != NULL || kernel_load(&kernel, kernels_image, "combine_sum_f32");
#else
    return FAIL("gpuring was built without CUDA, and has no kernel to run");
#endif
}

bool workload_create(workload_t *workload, size_t bytes, int vectors, unsigned most_blocks)
{
    *workload = (workload_t){.launches = 1};
    const size_t stride = round_up(bytes, KERNEL_VECTOR_BYTES);
    if (!load_kernel() ||
        !memory_allocate(IN_DEVICE, stride * (size_t)(1 + vectors), &workload->memory)) {
        return false;
    }
    workload->batch.rows[0] =
        (batch_row_t){.bytes = stride, .destinations = 1, .sources = (uint8_t)vectors};
    for (int i = 0; i <= vectors; i++) {
        workload->batch.addresses[i] = (uintptr_t)workload->memory + (size_t)i * stride;
    }
    workload->geometry = batch_share_blocks(&workload->batch, 1, most_blocks);
    return true;
}

bool workload_release(workload_t *workload)
{
    return memory_free(IN_DEVICE, workload->memory);
}

bool workload_start(workload_t *workload)
{
    for (int i = 0; i < workload->launches; i++) {
        if (!kernel_launch(&kernel, workload->geometry, &workload->batch)) {
            return false;
        }
    }
    return true;
}

bool workload_await(void)
{
    return kernel_await(&kernel);
}

bool workload_run(void *workload)
{
    return workload_start(workload) && workload_await();
}
