/* The one module that the device can load, its functions, and their launches. */
#include "cuda/image.h"
#include "driver/counters.h"
#include "driver/devices.h"
#include "driver/grid.h"
#include "driver/streams.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    object_t object;
    const kernel_t *kernel;
} function_t;

typedef struct {
    object_t object;
    function_t *functions[]; /* for each kernel, once it has been asked for */
} module_t;

typedef struct {
    work_t work;
    grid_t grid;
    _Alignas(MAX_ACCESS_BYTES) char parameters[];
} launch_t;

/* Stops at the first difference, since the image may be shorter than ours. */
static bool is_our_image(const unsigned char *image)
{
    struct {
        uint32_t magic;
        uint16_t version;
        uint16_t header_bytes;
        uint64_t payload_bytes;
    } header;
    memcpy(&header, kernels_image, sizeof header);
    for (size_t i = 0; i < header.header_bytes + header.payload_bytes; i++) {
        REQUIRE(image[i] == kernels_image[i], false);
    }
    return true;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE_VALID(module != NULL && image != NULL);
    if (!is_our_image(image)) {
        complain("cannot load this module: only the kernels of the gpuring build that made this "
                 "libcuda.so.1 can run");
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    }
    const size_t size = sizeof(module_t) + kernel_count * sizeof(function_t *);
    const module_t *loaded = object_create(OBJECT_MODULE, size, call.context);
    REQUIRE(loaded != NULL, CUDA_ERROR_OUT_OF_MEMORY);
    counters.kernel_loads++;
    *module = loaded->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *fatCubin)
{
    ENTER(NEEDS_CONTEXT);
    return cuModuleLoadData(module, fatCubin);
}

CUresult cuModuleUnload(CUmodule hmod)
{
    ENTER(NEEDS_CONTEXT);
    module_t *module = object_find(OBJECT_MODULE, hmod);
    REQUIRE(module != NULL, CUDA_ERROR_INVALID_HANDLE);
    for (size_t i = 0; i < kernel_count; i++) {
        if (module->functions[i] != NULL) {
            object_destroy(&module->functions[i]->object);
        }
    }
    object_destroy(&module->object);
    count_call();
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE_VALID(hfunc != NULL && name != NULL);
    module_t *module = object_find(OBJECT_MODULE, hmod);
    REQUIRE(module != NULL && module->object.context == call.context, CUDA_ERROR_INVALID_HANDLE);
    size_t i = 0;
    while (i < kernel_count && strcmp(kernels[i].name, name) != 0) {
        i++;
    }
    REQUIRE(i < kernel_count, CUDA_ERROR_NOT_FOUND);
    if (module->functions[i] == NULL) {
        module->functions[i] = object_create(OBJECT_FUNCTION, sizeof(function_t), call.context);
        REQUIRE(module->functions[i] != NULL, CUDA_ERROR_OUT_OF_MEMORY);
        module->functions[i]->kernel = &kernels[i];
        counters.kernel_loads++;
    }
    *hfunc = module->functions[i]->object.handle;
    return CUDA_SUCCESS;
}

static bool within(dimensions_t size, dimensions_t limit)
{
    return size.x > 0 && size.y > 0 && size.z > 0 && size.x <= limit.x && size.y <= limit.y &&
           size.z <= limit.z;
}

static bool fits_device(const grid_t *grid)
{
    const dimensions_t threads = grid->threads;
    return within(grid->blocks, (dimensions_t){INT32_MAX, MAX_GRID_HEIGHT, MAX_GRID_HEIGHT}) &&
           within(threads, (dimensions_t){MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, MAX_BLOCK_DEPTH}) &&
           threads.x * threads.y * threads.z <= grid->kernel->max_threads;
}

static CUresult run_launch(work_t *work, context_t *context)
{
    launch_t *launch = (launch_t *)work;
    launch->grid.parameters = launch->parameters;
    return grid_run(&launch->grid, context);
}

static void count_launch(const work_t *work, const stream_t *stream)
{
    const dimensions_t size = ((const launch_t *)work)->grid.blocks;
    const uint64_t blocks = (uint64_t)size.x * size.y * size.z;
    counters.launches++;
    if (blocks > counters.peak_blocks) {
        counters.peak_blocks = blocks;
    }
    counters.overlaps += next_busy_stream(NULL) != stream || next_busy_stream(stream) != NULL;
}

static CUresult submit_launch(stream_t *stream, const grid_t *grid, void *const *arguments)
{
    const kernel_t *kernel = grid->kernel;
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        REQUIRE_VALID(arguments != NULL && arguments[i] != NULL);
    }
    const size_t bytes = sizeof(launch_t) + kernel->parameter_bytes + MAX_ACCESS_BYTES;
    launch_t *launch = calloc(1, bytes);
    REQUIRE(launch != NULL, CUDA_ERROR_OUT_OF_MEMORY);
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        const parameter_t parameter = kernel->parameters[i];
        memcpy(launch->parameters + parameter.offset, arguments[i], parameter.size);
    }
    launch->work = (work_t){.run = run_launch,
                            .count = count_launch,
                            .node_bytes = bytes,
                            .despite_fault = true,
                            .runs_unasked = kernel->may_wait};
    launch->grid = *grid;
    return stream_submit(stream, &launch->work);
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    ENTER_STREAM(NEEDS_CONTEXT, hStream);
    const function_t *function = object_find(OBJECT_FUNCTION, f);
    REQUIRE(function != NULL && function->object.context == call.context &&
                stream->object.context == call.context,
            CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(extra == NULL, CUDA_ERROR_NOT_SUPPORTED);
    const grid_t grid = {.kernel = function->kernel,
                         .blocks = {gridDimX, gridDimY, gridDimZ},
                         .threads = {blockDimX, blockDimY, blockDimZ}};
    REQUIRE_VALID(fits_device(&grid) && sharedMemBytes <= MAX_SHARED_BYTES);
    return submit_launch(stream, &grid, kernelParams);
}
