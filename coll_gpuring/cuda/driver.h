/* The CUDA driver's entry points, and the state behind gpu_t. Private to this folder. */
#ifndef GPURING_CUDA_DRIVER_H
#define GPURING_CUDA_DRIVER_H

#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "cuda/fixed_streams.h"
#include "cuda/links.h"
#include "cuda/stream.h"

/* cuda.h renames many of them to their current versions, in these lists as anywhere else. */
/* clang-format off */
#define FOR_EACH_DRIVER_FUNCTION(X) \
    X(cuGetErrorName) X(cuGetErrorString) X(cuPointerGetAttributes) X(cuDriverGetVersion) \
    X(cuDeviceGet) X(cuDeviceGetAttribute) X(cuDeviceGetCount) X(cuDeviceCanAccessPeer) \
    X(cuDeviceGetPCIBusId) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) \
    X(cuDevicePrimaryCtxGetState) X(cuMemGetAccess) X(cuMemRetainAllocationHandle) \
    X(cuMemGetAllocationPropertiesFromHandle) X(cuMemRelease) \
    X(cuIpcGetMemHandle) X(cuIpcOpenMemHandle) X(cuIpcCloseMemHandle) \
    X(cuCtxGetCurrent) X(cuCtxGetDevice) X(cuCtxGetId) X(cuCtxPushCurrent) X(cuCtxPopCurrent) \
    X(cuMemAlloc) X(cuMemFree) X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemcpyAsync) \
    X(cuMemAllocManaged) X(cuMemcpyPeerAsync) X(cuDeviceGetUuid_v2) X(cuStreamQuery) \
    X(cuMemsetD8Async) X(cuStreamGetCtx) X(cuCtxSynchronize) \
    X(cuMemHostRegister) X(cuMemHostUnregister) X(cuMemHostGetDevicePointer) \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuLaunchKernel) \
    X(cuCtxGetStreamPriorityRange) X(cuStreamCreateWithPriority) \
    X(cuStreamCreate) X(cuStreamSynchronize) X(cuStreamWaitEvent) X(cuEventSynchronize) \
    X(cuStreamIsCapturing) X(cuThreadExchangeStreamCaptureMode) \
    X(cuEventCreate) X(cuEventRecord) X(cuEventQuery) X(cuEventDestroy) X(cuStreamDestroy)
/* clang-format on */

typedef struct {
#define DECLARE_FUNCTION(name) __typeof__(name) *(name);
    FOR_EACH_DRIVER_FUNCTION(DECLARE_FUNCTION)
#undef DECLARE_FUNCTION
    const char *missing;   /* a function that an old driver lacks */
    atomic_bool is_in_use; /* the application has passed a GPU's memory */

    pthread_mutex_t lock;   /* for the list */
    SLIST_HEAD(, gpu) gpus; /* the latest first */
    CUdevice linked_device; /* the last whose links were found */
    gpu_links_t links;
} driver_t;

/* The process has one, as it has one libcuda. */
extern driver_t driver;

/* False if the machine has no driver. */
bool driver_load(void);

bool driver_check(CUresult result, const char *function);

/* Calls the driver. False, with the function and the cause as the error, if that fails. */
#define CUDA(function, ...) driver_check(driver.function(__VA_ARGS__), #function)

typedef struct {
    CUcontext context; /* NULL if the thread has none, or one that has been destroyed */
    CUdevice device;
} current_t;

bool driver_find_current(current_t *current);

/* A hash of its UUID, and never 0. */
bool device_identify(CUdevice device, uint64_t *identity);

/* Whether the kernels of several processes run side by side there. */
bool device_has_mps(CUdevice device);

/* Who works on a buffer. */
typedef struct {
    bool is_gpu;
    CUcontext context; /* NULL for the primary context of the GPU with this ordinal */
    int ordinal;
} user_t;

/* For what the driver calls host memory, and which has no context. */
bool host_pages_find_user(const void *pointer, user_t *user);

struct gpu {
    SLIST_ENTRY(gpu) link;
    CUcontext context;
    unsigned long long context_id; /* unlike the handle, never reused */
    CUdevice device;
    uint64_t identity;
    int multiprocessors;
    bool has_mps;
    CUmodule module;
    CUfunction kernels[REDUCTION_COUNT], flagged_kernel, repack_kernel;
    CUfunction gate_kernel, round_kernel;
    fixed_streams_t fixed_streams;

    pthread_mutex_t lock; /* for what follows */
    SLIST_HEAD(, stream) idle_streams;
    int idle_count;
};

/*
 * Loads all kernels into the current context. Loading may wait for all the GPU's work, which at
 * a launch could deadlock against a kernel that spins for a peer.
 */
bool kernels_load(gpu_t *gpu);

/* If the stream has unfinished work, records the event behind that. */
bool program_stream_mark(program_stream_t stream, const gpu_t *gpu, CUevent event, bool *is_busy);

/* The idle ones. Only the first calls the driver, in the GPU's context. */
void streams_destroy(gpu_t *gpu);
void streams_forget(gpu_t *gpu);

#endif
