#include "cuda/gpu.h"

#include "cuda/capture.h"
#include "cuda/driver.h"
#include "cuda/ordinary.h"
#include "support/array.h"
#include "support/error.h"
#include "support/text.h"

static _Thread_local struct {
    int visits;
    int pushed_contexts;
    /* What the present visit has learnt. */
    gpu_t *located;
    bool knows_callers_context;
    CUcontext callers_context;
} thread;

static void forget_what_was_learnt(void)
{
    thread.located = NULL;
    thread.knows_callers_context = false;
}

void gpu_visit_begin(void)
{
    capture_enclose();
    thread.visits++;
    forget_what_was_learnt();
}

bool gpu_visit_end(void)
{
    thread.visits--;
    forget_what_was_learnt();
    return capture_restore();
}

bool device_identify(CUdevice device, uint64_t *identity)
{
    CUuuid uuid;
    /* The first version, which CUDA 12 gives the plain name to, takes all MIG instances for one. */
    if (!CUDA(cuDeviceGetUuid_v2, &uuid, device)) {
        return false;
    }
    *identity = hash_bytes(0, &uuid, sizeof uuid) | 1;
    return true;
}

bool device_has_mps(CUdevice device)
{
    /* CU_DEVICE_ATTRIBUTE_MPS_ENABLED, which drivers and toolkits before 12.3 do not know. */
    const CUdevice_attribute mps_enabled = 133;
    int is_enabled;
    return driver.cuDeviceGetAttribute(&is_enabled, mps_enabled, device) == CUDA_SUCCESS &&
           is_enabled;
}

static bool gpu_describe(gpu_t *gpu)
{
    if (!CUDA(cuCtxGetDevice, &gpu->device) || !device_identify(gpu->device, &gpu->identity) ||
        !CUDA(cuDeviceGetAttribute, &gpu->multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
              gpu->device)) {
        return false;
    }
    gpu->has_mps = device_has_mps(gpu->device);
    if (!kernels_load(gpu)) {
        return false;
    }
    return fixed_streams_create(&gpu->fixed_streams);
}

static gpu_t *gpu_create(CUcontext context, unsigned long long context_id)
{
    gpu_t described = {
        .context = context, .context_id = context_id, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!IN_CONTEXT(&described, gpu_describe(&described))) {
        return NULL;
    }
    gpu_t *gpu = allocate(1, sizeof *gpu);
    if (gpu != NULL) {
        *gpu = described;
        SLIST_INSERT_HEAD(&driver.gpus, gpu, link);
    }
    return gpu;
}

/* Memory from a pool or a virtual mapping has no context, and is used from the primary one. */
static bool gpu_of(CUcontext context, int ordinal, gpu_t **gpu)
{
    CUdevice device = 0;
    const bool primary = context == NULL;
    if (primary && !(CUDA(cuDeviceGet, &device, ordinal) &&
                     CUDA(cuDevicePrimaryCtxRetain, &context, device))) {
        return false;
    }
    unsigned long long context_id;
    if (!CUDA(cuCtxGetId, context, &context_id)) {
        return false;
    }

    pthread_mutex_lock(&driver.lock);
    *gpu = SLIST_FIRST(&driver.gpus);
    while (*gpu != NULL && (*gpu)->context_id != context_id) {
        *gpu = SLIST_NEXT(*gpu, link);
    }
    const bool known = *gpu != NULL;
    if (!known) {
        *gpu = gpu_create(context, context_id);
    }
    pthread_mutex_unlock(&driver.lock);

    /* The first reference stays, since it may be the only one. */
    if (*gpu == NULL) {
        return false;
    }
    if (!primary || !known) {
        return true;
    }
    return CUDA(cuDevicePrimaryCtxRelease, device);
}

/* Whether the result means that the process cannot have device memory. */
static bool is_without_device(CUresult result)
{
    return result == CUDA_ERROR_NOT_INITIALIZED || result == CUDA_ERROR_DEINITIALIZED ||
           result == CUDA_ERROR_NO_DEVICE || result == CUDA_ERROR_STUB_LIBRARY ||
           result == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
}

/* The driver may answer so for memory that no context knows, notably while there is none. */
static bool is_unknown_pointer(CUresult result)
{
    return result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_INVALID_CONTEXT;
}

typedef struct {
    unsigned type, managed, exportable;
    int ordinal;
    CUcontext context;
} attributes_t;

static bool find_user(const void *pointer, const attributes_t *memory, user_t *user)
{
    *user = (user_t){.is_gpu = true, .context = memory->context, .ordinal = memory->ordinal};
    if (!memory->managed) {
        if (memory->type == CU_MEMORYTYPE_DEVICE) {
            return true;
        }
        return host_pages_find_user(pointer, user);
    }
    /* Any GPU may use managed memory, and the caller's is the one that has worked on it. */
    current_t current;
    if (!driver_find_current(&current)) {
        return false;
    }
    if (current.context != NULL) {
        user->context = current.context;
    }
    return true;
}

static bool find_gpu(const void *pointer, const attributes_t *memory, location_t *location)
{
    user_t user;
    if (!find_user(pointer, memory, &user)) {
        return false;
    }
    if (!user.is_gpu) {
        return true;
    }
    location->exportable =
        memory->type == CU_MEMORYTYPE_DEVICE && memory->exportable && !memory->managed;
    if (thread.located != NULL && thread.located->context == user.context) {
        location->gpu = thread.located;
        return true;
    }
    if (!gpu_of(user.context, user.ordinal, &location->gpu)) {
        return false;
    }
    thread.located = thread.visits > 0 ? location->gpu : NULL;
    return true;
}

bool gpu_locate(const void *pointer, location_t *location)
{
    *location = (location_t){.gpu = NULL, .exportable = true};
    if (memory_is_ordinary(pointer) || !driver_load()) {
        return true;
    }
    attributes_t memory = {0};
    CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_CONTEXT};
    void *values[] = {&memory.type, &memory.managed, &memory.exportable, &memory.ordinal,
                      &memory.context};
    const CUresult result =
        driver.cuPointerGetAttributes(LENGTH(names), names, values, (CUdeviceptr)pointer);
    if (is_without_device(result) || is_unknown_pointer(result)) {
        return true;
    }
    if (!driver_check(result, "cuPointerGetAttributes")) {
        return false;
    }
    /* Pinned memory has a context, and a driver that lacks a function cannot map host pages. */
    const bool may_be_host_pages =
        memory.type == CU_MEMORYTYPE_HOST && memory.context == NULL && driver.missing == NULL;
    if (memory.type != CU_MEMORYTYPE_DEVICE && !memory.managed && !may_be_host_pages) {
        return true;
    }
    if (driver.missing != NULL) {
        return FAIL("the CUDA driver lacks %s: it must support CUDA 12 or later", driver.missing);
    }
    driver.is_in_use = true;
    return DESPITE_CAPTURE(find_gpu(pointer, &memory, location));
}

/* Only the outermost entry can leave it out, so gpu_leave knows whether there is one to pop. */
static bool push_context(const gpu_t *gpu)
{
    if (thread.visits > 0 && thread.pushed_contexts == 0) {
        if (!thread.knows_callers_context && !CUDA(cuCtxGetCurrent, &thread.callers_context)) {
            return false;
        }
        thread.knows_callers_context = true;
        if (thread.callers_context == gpu->context) {
            return true;
        }
    }
    const bool pushed = CUDA(cuCtxPushCurrent, gpu->context);
    thread.pushed_contexts += pushed;
    return pushed;
}

static bool pop_context(void)
{
    CUcontext ours;
    if (thread.pushed_contexts == 0) {
        return true;
    }
    thread.pushed_contexts--;
    return CUDA(cuCtxPopCurrent, &ours);
}

bool gpu_enter(gpu_t *gpu)
{
    if (gpu == NULL) {
        return true;
    }
    if (!capture_relax()) {
        return false;
    }
    if (!push_context(gpu)) {
        (void)capture_restore(); /* the call has failed already */
        return false;
    }
    return true;
}

bool gpu_leave(gpu_t *gpu)
{
    if (gpu == NULL) {
        return true;
    }
    return capture_restore_after(pop_context());
}

uint64_t gpu_identity(const gpu_t *gpu)
{
    return gpu->identity;
}

bool gpu_has_mps(const gpu_t *gpu)
{
    return gpu->has_mps;
}

bool gpu_has_predecessor(const gpu_t *gpu)
{
    const gpu_t *earlier = SLIST_NEXT(gpu, link);
    while (earlier != NULL && earlier->device != gpu->device) {
        earlier = SLIST_NEXT(earlier, link);
    }
    return earlier != NULL;
}

bool gpu_allocate(memory_source_t source, size_t bytes, void **memory)
{
    bool ok;
    if (source == SOURCE_PINNED) {
        ok = CUDA(cuMemHostAlloc, memory, bytes,
                  CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    } else {
        CUdeviceptr address = 0;
        ok = source == SOURCE_DEVICE
                 ? CUDA(cuMemAlloc, &address, bytes)
                 : CUDA(cuMemAllocManaged, &address, bytes, CU_MEM_ATTACH_GLOBAL);
        *memory = (void *)address;
    }
    if (!ok) {
        return FAIL("%s, for %s", error_cause(), format_bytes((double)bytes).text);
    }
    return true;
}

bool gpu_free(memory_source_t source, void *memory)
{
    return source == SOURCE_PINNED ? CUDA(cuMemFreeHost, memory)
                                   : CUDA(cuMemFree, (CUdeviceptr)memory);
}

bool gpu_is_alive(const gpu_t *gpu)
{
    unsigned long long id;
    return driver.cuCtxGetId(gpu->context, &id) == CUDA_SUCCESS && id == gpu->context_id;
}

bool gpu_synchronise(gpu_t *gpu)
{
    return IN_CONTEXT(gpu, driver_check(driver.cuCtxSynchronize(), "cuCtxSynchronize"));
}
