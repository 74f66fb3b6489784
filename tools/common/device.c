#include "common/device.h"

#include <dlfcn.h>

#include "support/array.h"
#include "support/error.h"
#include "support/symbols.h"
#include "support/text.h"

enum {
    PAGE_BYTES = 4096,
    ATTACH_GLOBAL = 1,
    STREAM_NON_BLOCKING = 1,
    CAPTURE_MODE_THREAD_LOCAL = 1
};

/* From the driver's ABI, in which device addresses are passed like pointers. */
#define FOR_EACH_FUNCTION(X)                                                              \
    X(cuInit, unsigned)                                                                   \
    X(cuGetErrorString, int, const char **)                                               \
    X(cuDriverGetVersion, int *)                                                          \
    X(cuDeviceGetCount, int *)                                                            \
    X(cuDeviceGet, int *, int)                                                            \
    X(cuDeviceGetName, char *, int, int)                                                  \
    X(cuDevicePrimaryCtxRetain, void **, int)                                             \
    X(cuCtxSetCurrent, void *)                                                            \
    X(cuCtxSynchronize, void)                                                             \
    X(cuMemAlloc_v2, void **, size_t)                                                     \
    X(cuMemAllocManaged, void **, size_t, unsigned)                                       \
    X(cuMemHostAlloc, void **, size_t, unsigned)                                          \
    X(cuMemFree_v2, void *)                                                               \
    X(cuMemFreeHost, void *)                                                              \
    X(cuMemcpy, void *, const void *, size_t)                                             \
    X(cuModuleLoadData, void **, const void *)                                            \
    X(cuModuleGetFunction, void **, void *, const char *)                                 \
    X(cuStreamCreate, void **, unsigned)                                                  \
    X(cuStreamDestroy_v2, void *)                                                         \
    X(cuStreamBeginCapture_v2, void *, int)                                               \
    X(cuStreamEndCapture, void *, void **)                                                \
    X(cuGraphInstantiateWithFlags, void **, void *, unsigned long long)                   \
    X(cuGraphLaunch, void *, void *)                                                      \
    X(cuGraphDestroy, void *)                                                             \
    X(cuGraphExecDestroy, void *)                                                         \
    X(cuStreamSynchronize, void *)                                                        \
    X(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
      unsigned, void *, void **, void **)

static struct {
#define DECLARE(name, ...) int (*(name))(__VA_ARGS__);
    FOR_EACH_FUNCTION(DECLARE)
    const char *missing;
} driver;

static bool is_open;

static bool check(int result, const char *function)
{
    const char *cause = NULL;
    return result == 0 || FAIL("%s failed: %s", function,
                               driver.cuGetErrorString(result, &cause) == 0 ? cause : "no cause");
}

#define CUDA(function, ...) check(driver.function(__VA_ARGS__), #function)

static bool load_driver(device_t *device)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (library == NULL) {
        return FAIL("there is no CUDA driver: %s", dlerror());
    }
#define LOAD(name, ...) LOAD_SYMBOL(library, driver, name);
    FOR_EACH_FUNCTION(LOAD)
    device->is_software = dlsym(library, "gpuring_sim_counter") != NULL;
    return driver.missing == NULL || FAIL("the CUDA driver lacks %s", driver.missing);
}

bool device_open(int local_rank, device_t *device)
{
    *device = (device_t){0};
    if (!load_driver(device) || !CUDA(cuInit, 0) ||
        !CUDA(cuDriverGetVersion, &device->driver_version) ||
        !CUDA(cuDeviceGetCount, &device->count)) {
        return false;
    }
    device->ordinal = local_rank % MAX(device->count, 1);
    int handle;
    void *context;
    is_open = CUDA(cuDeviceGet, &handle, device->ordinal) &&
              CUDA(cuDeviceGetName, device->name, sizeof device->name, handle) &&
              CUDA(cuDevicePrimaryCtxRetain, &context, handle) && CUDA(cuCtxSetCurrent, context);
    return is_open;
}

static bool allocate_in(memory_t memory, size_t bytes, void **address)
{
    switch (memory) {
    case IN_DEVICE:
        return CUDA(cuMemAlloc_v2, address, bytes);
    case IN_MANAGED:
        return CUDA(cuMemAllocManaged, address, bytes, ATTACH_GLOBAL);
    case IN_PINNED:
        return CUDA(cuMemHostAlloc, address, bytes, 0);
    default:
        *address = aligned_alloc(PAGE_BYTES, bytes);
        return *address != NULL || FAIL("out of host memory");
    }
}

bool memory_allocate(memory_t memory, size_t bytes, void **address)
{
    return allocate_in(memory, round_up(MAX(bytes, 1), PAGE_BYTES), address) ||
           FAIL("%s, for %s", error_cause(), format_bytes((double)bytes).text);
}

bool memory_free(memory_t memory, void *address)
{
    if (memory == IN_HOST || address == NULL) {
        free(address);
        return true;
    }
    return memory == IN_PINNED ? CUDA(cuMemFreeHost, address) : CUDA(cuMemFree_v2, address);
}

bool memory_copy(void *to, const void *from, size_t bytes)
{
    if (to == from) {
        return true;
    }
    if (!is_open) {
        memcpy(to, from, bytes);
        return true;
    }
    return CUDA(cuMemcpy, to, from, bytes) && device_synchronise();
}

bool device_synchronise(void)
{
    return check(driver.cuCtxSynchronize(), "cuCtxSynchronize");
}

bool kernel_load(kernel_t *kernel, const void *image, const char *name)
{
    void *module;
    if (!CUDA(cuModuleLoadData, &module, image) ||
        !CUDA(cuModuleGetFunction, &kernel->function, module, name)) {
        return false;
    }
    return CUDA(cuStreamCreate, &kernel->stream, STREAM_NON_BLOCKING);
}

bool kernel_launch(const kernel_t *kernel, geometry_t geometry, void *argument)
{
    return CUDA(cuLaunchKernel, kernel->function, geometry.width, geometry.height, 1,
                geometry.threads, 1, 1, 0, kernel->stream, &argument, NULL);
}

bool kernel_await(const kernel_t *kernel)
{
    return CUDA(cuStreamSynchronize, kernel->stream);
}

bool graph_begin_capture(graph_t *graph)
{
    if (!CUDA(cuStreamCreate, &graph->stream, STREAM_NON_BLOCKING)) {
        return false;
    }
    return CUDA(cuStreamBeginCapture_v2, graph->stream, CAPTURE_MODE_THREAD_LOCAL);
}

bool graph_end_capture(graph_t *graph)
{
    void *captured;
    if (!CUDA(cuStreamEndCapture, graph->stream, &captured) ||
        !CUDA(cuGraphInstantiateWithFlags, &graph->executable, captured, 0)) {
        return false;
    }
    return CUDA(cuGraphDestroy, captured);
}

bool graph_run(const graph_t *graph)
{
    return CUDA(cuGraphLaunch, graph->executable, graph->stream) &&
           CUDA(cuStreamSynchronize, graph->stream);
}

bool graph_destroy(const graph_t *graph)
{
    return CUDA(cuGraphExecDestroy, graph->executable) && CUDA(cuStreamDestroy_v2, graph->stream);
}
