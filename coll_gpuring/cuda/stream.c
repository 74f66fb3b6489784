#include "cuda/stream.h"

#include "cuda/batch.h"
#include "cuda/driver.h"
#include "support/array.h"
#include "support/error.h"

enum {
    BLOCKS_PER_MULTIPROCESSOR = 4,
    MOST_IDLE_STREAMS = 128
};

struct stream {
    SLIST_ENTRY(stream) link;
    gpu_t *gpu;
    CUstream handle;
    CUevent event;
    bool unsubmitted, running;

    /* The next launch. A kernel that takes no factors reads only the batch. */
    weighted_batch_t next;
    int rows, addresses;
    reduction_t reduction; /* REDUCTION_NONE while it has only copies */
    uint64_t alignment;    /* all addresses and lengths, ORed */
};

static void clear_batch(stream_t *stream)
{
    stream->next.batch.divided_rows = 0;
    stream->rows = stream->addresses = 0;
    stream->alignment = 0;
    stream->reduction = REDUCTION_NONE;
}

/* Errors are ignored: what cannot be destroyed goes with its context. */
static void destroy(stream_t *stream)
{
    if (stream->event != NULL) {
        (void)driver.cuEventDestroy(stream->event);
    }
    if (stream->handle != NULL) {
        (void)driver.cuStreamDestroy(stream->handle);
    }
    free(stream);
}

stream_t *stream_acquire(gpu_t *gpu)
{
    pthread_mutex_lock(&gpu->lock);
    stream_t *stream = SLIST_FIRST(&gpu->idle_streams);
    if (stream != NULL) {
        SLIST_REMOVE_HEAD(&gpu->idle_streams, link);
        gpu->idle_count--;
    }
    pthread_mutex_unlock(&gpu->lock);
    if (stream != NULL) {
        return stream;
    }

    stream = allocate(1, sizeof *stream);
    if (stream == NULL) {
        return NULL;
    }
    /* Peers wait for each step, so it should not queue behind the application's pending blocks. */
    int highest;
    if (!CUDA(cuCtxGetStreamPriorityRange, NULL, &highest) ||
        !CUDA(cuStreamCreateWithPriority, &stream->handle, CU_STREAM_NON_BLOCKING, highest) ||
        !CUDA(cuEventCreate, &stream->event, CU_EVENT_DISABLE_TIMING)) {
        destroy(stream);
        return NULL;
    }
    stream->gpu = gpu;
    clear_batch(stream);
    return stream;
}

void stream_release(stream_t *stream)
{
    if (stream->unsubmitted || stream->running) {
        stream_drain(stream);
    }
    gpu_t *gpu = stream->gpu;
    pthread_mutex_lock(&gpu->lock);
    const bool is_kept = gpu->idle_count < MOST_IDLE_STREAMS;
    if (is_kept) {
        SLIST_INSERT_HEAD(&gpu->idle_streams, stream, link);
        gpu->idle_count++;
    }
    pthread_mutex_unlock(&gpu->lock);
    if (!is_kept) {
        destroy(stream);
    }
}

void streams_destroy(gpu_t *gpu)
{
    while (!SLIST_EMPTY(&gpu->idle_streams)) {
        stream_t *stream = SLIST_FIRST(&gpu->idle_streams);
        SLIST_REMOVE_HEAD(&gpu->idle_streams, link);
        destroy(stream);
    }
}

void streams_forget(gpu_t *gpu)
{
    while (!SLIST_EMPTY(&gpu->idle_streams)) {
        stream_t *stream = SLIST_FIRST(&gpu->idle_streams);
        SLIST_REMOVE_HEAD(&gpu->idle_streams, link);
        free(stream);
    }
}

static bool launch(stream_t *stream, CUfunction kernel, const void *argument, geometry_t geometry)
{
    void *arguments[] = {(void *)argument};
    return CUDA(cuLaunchKernel, kernel, geometry.width, geometry.height, 1, geometry.threads, 1, 1,
                0, stream->handle, arguments, NULL);
}

/* Any kernel can copy. Where vector loads do not fit, the widest element does it best. */
static reduction_t copying_kernel(uint64_t alignment)
{
    if (alignment % 8 == 0) {
        return REDUCTION_bor_u64;
    }
    if (alignment % 4 == 0) {
        return REDUCTION_bor_u32;
    }
    return alignment % 2 == 0 ? REDUCTION_bor_u16 : REDUCTION_bor_u8;
}

static bool launch_batch(stream_t *stream)
{
    batch_t *batch = &stream->next.batch;
    if (stream->addresses == 2) {
        return stream_copy(stream, (void *)batch->addresses[0], (const void *)batch->addresses[1],
                           batch->rows[0].bytes);
    }
    const reduction_t reduction =
        stream->reduction == REDUCTION_NONE ? copying_kernel(stream->alignment) : stream->reduction;
    return launch(stream, stream->gpu->kernels[reduction], &stream->next,
                  batch_share_blocks(batch, (unsigned)stream->rows, KERNEL_ROW_BLOCKS));
}

bool stream_flush(stream_t *stream)
{
    const bool launched = stream->rows == 0 || launch_batch(stream);
    clear_batch(stream);
    return launched;
}

static void add_address(stream_t *stream, const void *address)
{
    stream->next.batch.addresses[stream->addresses++] = (uintptr_t)address;
    stream->alignment |= (uintptr_t)address;
}

bool stream_fold(stream_t *stream, reduction_t reduction, const fold_t *fold)
{
    assert(fold->destinations > 0 && fold->destinations <= BATCH_ROW_DESTINATIONS);
    assert(fold->sources > 0 && fold->sources <= BATCH_ROW_SOURCES);
    if (!batch_has_room(stream->rows, stream->addresses, fold->destinations + fold->sources) &&
        !stream_flush(stream)) {
        return false;
    }
    if (reduction_is_weighted(reduction) && fold->sources > 1) {
        f32 *factors = &stream->next.factors[stream->addresses];
        factors[0] = fold_factors(fold, &factors[fold->destinations]);
    } else if (fold->divisor > 0) {
        assert(stream->next.batch.divided_rows == 0 || stream->next.batch.divisor == fold->divisor);
        stream->next.batch.divided_rows |= (uint64_t)1 << stream->rows;
        stream->next.batch.divisor = fold->divisor;
    }
    stream->next.batch.rows[stream->rows++] =
        (batch_row_t){.bytes = fold->bytes,
                      .first_address = (uint16_t)stream->addresses,
                      .destinations = (uint8_t)fold->destinations,
                      .sources = (uint8_t)fold->sources};
    for (int i = 0; i < fold->destinations; i++) {
        add_address(stream, fold->to[i]);
    }
    for (int i = 0; i < fold->sources; i++) {
        add_address(stream, fold->from[i]);
    }
    stream->alignment |= fold->bytes;
    if (fold->sources > 1) {
        assert(stream->reduction == REDUCTION_NONE || stream->reduction == reduction);
        stream->reduction = reduction;
    }
    stream->unsubmitted = true;
    return true;
}

bool stream_copy(stream_t *stream, void *to, const void *from, size_t bytes)
{
    stream->unsubmitted = true;
    return CUDA(cuMemcpyAsync, (CUdeviceptr)to, (CUdeviceptr)from, bytes, stream->handle);
}

/* Pool and virtual memory admits other GPUs only if it was told to, except for a peer copy. */
bool stream_copy_remote(stream_t *stream, void *to, const void *from, size_t bytes)
{
    location_t target;
    location_t source;
    if (!gpu_locate(to, &target) || !gpu_locate(from, &source)) {
        return false;
    }
    if (target.gpu == NULL || source.gpu == NULL || target.gpu == source.gpu) {
        return stream_copy(stream, to, from, bytes);
    }
    stream->unsubmitted = true;
    return CUDA(cuMemcpyPeerAsync, (CUdeviceptr)to, target.gpu->context, (CUdeviceptr)from,
                source.gpu->context, bytes, stream->handle);
}

/* Threads loop, so the grid only has to fill the GPU. */
bool stream_repack(stream_t *stream, const repacking_t *task)
{
    const size_t words = task->bytes / task->width;
    const size_t threads = MIN(round_up(words, WARP_THREADS), KERNEL_THREADS);
    const size_t filling = (size_t)stream->gpu->multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    const size_t blocks = MIN(divide_up(words, threads), filling);
    stream->unsubmitted = true;
    return launch(stream, stream->gpu->repack_kernel, task,
                  (geometry_t){(unsigned)blocks, 1, (unsigned)threads});
}

bool stream_launch_flagged(stream_t *stream, const flagged_batch_t *batch, unsigned threads)
{
    stream->unsubmitted = true;
    return launch(stream, stream->gpu->flagged_kernel, batch, flagged_geometry(threads));
}

bool stream_clear(stream_t *stream, void *memory, size_t bytes)
{
    stream->unsubmitted = true;
    return CUDA(cuMemsetD8Async, (CUdeviceptr)memory, 0, bytes, stream->handle);
}

bool stream_finish(stream_t *stream)
{
    if (!stream->unsubmitted && !stream->running) {
        return true;
    }
    if (!stream_flush(stream) || !CUDA(cuStreamSynchronize, stream->handle)) {
        return false;
    }
    stream->unsubmitted = stream->running = false;
    return true;
}

bool stream_submit(stream_t *stream)
{
    if (!stream->unsubmitted) {
        return true;
    }
    stream->running = true;
    const bool launched = stream_flush(stream);
    stream->unsubmitted = false;
    if (!launched) {
        return false;
    }
    return CUDA(cuEventRecord, stream->event, stream->handle);
}

/* While a blocking stream is captured, any other use of the legacy stream spoils the capture. */
static bool ask_if_legacy_is_usable(bool *is_usable)
{
    CUstreamCaptureStatus status;
    const CUresult result = driver.cuStreamIsCapturing(CU_STREAM_LEGACY, &status);
    *is_usable = result == CUDA_SUCCESS;
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) {
        return true;
    }
    return driver_check(result, "cuStreamIsCapturing");
}

/* Work from before a capture may still be on the legacy stream. Any blocking stream follows it. */
static bool record_behind_legacy(CUevent event, bool legacy_is_usable)
{
    if (legacy_is_usable) {
        return CUDA(cuEventRecord, event, CU_STREAM_LEGACY);
    }
    CUstream follower;
    if (!CUDA(cuStreamCreate, &follower, CU_STREAM_DEFAULT)) {
        return false;
    }
    const bool recorded = CUDA(cuEventRecord, event, follower);
    return CUDA(cuStreamDestroy, follower) && recorded;
}

static bool wait_for_own_event(stream_t *stream)
{
    stream->running = CUDA(cuStreamWaitEvent, stream->handle, stream->event, 0);
    return stream->running;
}

static bool follow_legacy(stream_t *stream)
{
    bool is_usable;
    if (!ask_if_legacy_is_usable(&is_usable)) {
        return false;
    }
    /* The legacy stream is usually idle, and to ask is much quicker than to wait for an event. */
    const CUresult state =
        is_usable ? driver.cuStreamQuery(CU_STREAM_LEGACY) : CUDA_ERROR_NOT_READY;
    if (state != CUDA_ERROR_NOT_READY) {
        return driver_check(state, "cuStreamQuery");
    }
    if (!record_behind_legacy(stream->event, is_usable)) {
        return false;
    }
    return wait_for_own_event(stream);
}

static bool follow_named(stream_t *stream, CUstream leader)
{
    CUstreamCaptureStatus capture;
    CUcontext context;
    if (!CUDA(cuStreamIsCapturing, leader, &capture)) {
        return false;
    }
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE) {
        return FAIL("it is being captured, and MPI calls cannot be part of a graph");
    }
    if (!CUDA(cuStreamGetCtx, leader, &context)) {
        return false;
    }
    if (context != stream->gpu->context) {
        return FAIL("it belongs to another GPU or context than the call's buffers");
    }
    const CUresult state = driver.cuStreamQuery(leader);
    if (state != CUDA_ERROR_NOT_READY) {
        return driver_check(state, "cuStreamQuery");
    }
    if (!CUDA(cuEventRecord, stream->event, leader)) {
        return false;
    }
    return wait_for_own_event(stream);
}

bool stream_follow_program(stream_t *stream, program_stream_t leader)
{
    if (leader == PROGRAM_DEFAULT_STREAM || (CUstream)leader == CU_STREAM_LEGACY) {
        return follow_legacy(stream);
    }
    if (!follow_named(stream, (CUstream)leader)) {
        return FAIL("the stream %p, which the info key gpuring_stream names: %s", (void *)leader,
                    error_cause());
    }
    return true;
}

bool program_stream_is_on(program_stream_t leader, const gpu_t *gpu, bool *is_on_it)
{
    CUcontext context = gpu->context;
    const bool is_named = leader != PROGRAM_DEFAULT_STREAM && (CUstream)leader != CU_STREAM_LEGACY;
    if (is_named && !CUDA(cuStreamGetCtx, (CUstream)leader, &context)) {
        return false;
    }
    *is_on_it = context == gpu->context;
    return true;
}

bool stream_follow(stream_t *stream, const stream_t *leader)
{
    stream->unsubmitted |= leader->running;
    if (!leader->running) {
        return true;
    }
    return CUDA(cuStreamWaitEvent, stream->handle, leader->event, 0);
}

bool stream_is_idle(const stream_t *stream)
{
    return !stream->running;
}

bool stream_await_default(void)
{
    bool is_usable;
    if (!ask_if_legacy_is_usable(&is_usable)) {
        return false;
    }
    if (is_usable) {
        return CUDA(cuStreamSynchronize, CU_STREAM_LEGACY);
    }
    CUevent event;
    if (!CUDA(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING)) {
        return false;
    }
    const bool awaited = record_behind_legacy(event, is_usable) && CUDA(cuEventSynchronize, event);
    return CUDA(cuEventDestroy, event) && awaited;
}

bool stream_poll(stream_t *stream, bool *finished)
{
    const CUresult result = stream->running ? driver.cuEventQuery(stream->event) : CUDA_SUCCESS;
    stream->running = result != CUDA_SUCCESS;
    *finished = !stream->running;
    if (result == CUDA_ERROR_NOT_READY) {
        return true;
    }
    return driver_check(result, "cuEventQuery");
}

void stream_drain(stream_t *stream)
{
    clear_batch(stream);
    stream->unsubmitted = stream->running = false;
    /* If this fails too, the context is broken and runs nothing more. The first error stands. */
    (void)driver.cuStreamSynchronize(stream->handle);
}
