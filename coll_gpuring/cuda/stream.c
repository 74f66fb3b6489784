#include "cuda/stream.h"

#include "cuda/batch.h"
#include "cuda/command.h"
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
    fixed_stream_t *fixed; /* NULL while nothing has been issued that may be unfinished */
    CUevent event;         /* behind all that was submitted, or else behind what it is held for */
    bool unsubmitted, running;
    bool is_held; /* until the application's work has finished, or for a recording */
    commands_t held;
    unsigned most_blocks;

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

static void forget(stream_t *stream)
{
    free(stream->held.items);
    free(stream);
}

/* Errors are ignored: what cannot be destroyed goes with its context. */
static void destroy(stream_t *stream)
{
    (void)driver.cuEventDestroy(stream->event);
    forget(stream);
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
    if (!CUDA(cuEventCreate, &stream->event, CU_EVENT_DISABLE_TIMING)) {
        forget(stream);
        return NULL;
    }
    stream->most_blocks = KERNEL_ANY_BLOCKS;
    stream->gpu = gpu;
    clear_batch(stream);
    return stream;
}

void stream_release(stream_t *stream)
{
    if (stream->unsubmitted || stream->running || stream->is_held) {
        stream_drain(stream);
    }
    assert(stream->fixed == NULL && !stream->is_held);
    stream->most_blocks = KERNEL_ANY_BLOCKS;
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
    fixed_streams_destroy(&gpu->fixed_streams);
}

void streams_forget(gpu_t *gpu)
{
    while (!SLIST_EMPTY(&gpu->idle_streams)) {
        stream_t *stream = SLIST_FIRST(&gpu->idle_streams);
        SLIST_REMOVE_HEAD(&gpu->idle_streams, link);
        forget(stream);
    }
}

void stream_limit_blocks(stream_t *stream, unsigned most_blocks)
{
    assert(most_blocks > 0 && stream->rows == 0);
    stream->most_blocks = most_blocks;
}

bool stream_guard_folds(stream_t *stream, uintptr_t guard)
{
    const bool flushed = stream_flush(stream);
    stream->next.batch.guard = guard;
    return flushed;
}

unsigned stream_most_blocks(const stream_t *stream)
{
    return stream->most_blocks;
}

static CUstream handle_for_work(stream_t *stream)
{
    if (stream->fixed == NULL) {
        stream->fixed = fixed_streams_take(&stream->gpu->fixed_streams);
    }
    return stream->fixed->handle;
}

static void leave_fixed_stream(stream_t *stream)
{
    if (stream->fixed != NULL) {
        fixed_stream_leave(stream->fixed);
    }
    stream->fixed = NULL;
}

static bool queue(stream_t *stream, command_t command)
{
    stream->unsubmitted = true;
    if (stream->is_held) {
        return commands_keep(&stream->held, command);
    }
    return command_issue(&command, handle_for_work(stream));
}

static bool launch(stream_t *stream, CUfunction kernel, const void *argument, size_t bytes,
                   geometry_t geometry)
{
    assert(geometry.width * geometry.height <= stream->most_blocks);
    return queue(stream, (command_t){kernel, geometry, argument, .bytes = bytes});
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
    if (stream->addresses == 2 && batch->guard == 0) {
        return stream_copy(stream, (void *)batch->addresses[0], (const void *)batch->addresses[1],
                           batch->rows[0].bytes);
    }
    const reduction_t reduction =
        stream->reduction == REDUCTION_NONE ? copying_kernel(stream->alignment) : stream->reduction;
    return launch(stream, stream->gpu->kernels[reduction], &stream->next, sizeof stream->next,
                  batch_share_blocks(batch, (unsigned)stream->rows, stream->most_blocks));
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
    if (!batch_has_room(stream->rows, stream->addresses, fold->destinations + fold->sources,
                        stream->most_blocks) &&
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
    return queue(stream, (command_t){.from = from, .to = to, .bytes = bytes});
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
    return queue(stream, (command_t){.from = from,
                                     .to = to,
                                     .bytes = bytes,
                                     .to_context = target.gpu->context,
                                     .from_context = source.gpu->context});
}

/* Threads loop, so the grid only has to fill the GPU. */
bool stream_repack(stream_t *stream, const repacking_t *task)
{
    const size_t words = task->bytes / task->width;
    const size_t threads = MIN(round_up(words, WARP_THREADS), KERNEL_THREADS);
    const size_t filling = (size_t)stream->gpu->multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    const size_t blocks = MIN(divide_up(words, threads), MIN(filling, stream->most_blocks));
    return launch(stream, stream->gpu->repack_kernel, task, sizeof *task,
                  (geometry_t){(unsigned)blocks, 1, (unsigned)threads});
}

bool stream_launch_flagged(stream_t *stream, const flagged_batch_t *batch, unsigned threads)
{
    return launch(stream, stream->gpu->flagged_kernel, batch, sizeof *batch,
                  flagged_geometry(threads));
}

bool stream_launch_gate(stream_t *stream, const lone_gate_t *gate)
{
    return launch(stream, stream->gpu->gate_kernel, gate, sizeof *gate,
                  (geometry_t){1, 1, WARP_THREADS});
}

bool stream_launch_round(stream_t *stream, const flagged_round_t *round, unsigned threads)
{
    return launch(stream, stream->gpu->round_kernel, round, sizeof *round,
                  flagged_geometry(threads));
}

bool stream_clear(stream_t *stream, void *memory, size_t bytes)
{
    assert(!stream->is_held);
    stream->unsubmitted = true;
    return CUDA(cuMemsetD8Async, (CUdeviceptr)memory, 0, bytes, handle_for_work(stream));
}

bool stream_finish(stream_t *stream)
{
    assert(!stream->is_held);
    if (!stream->unsubmitted && !stream->running) {
        return true;
    }
    if (!stream_flush(stream) || !CUDA(cuStreamSynchronize, handle_for_work(stream))) {
        return false;
    }
    stream->unsubmitted = stream->running = false;
    leave_fixed_stream(stream);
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
    if (!launched || stream->is_held) {
        return launched;
    }
    return CUDA(cuEventRecord, stream->event, handle_for_work(stream));
}

bool stream_begin_recording(stream_t *stream)
{
    stream->is_held = stream_finish(stream);
    return stream->is_held;
}

recording_t *stream_end_recording(stream_t *stream)
{
    assert(stream->is_held && stream->fixed == NULL);
    recording_t *recording = stream_flush(stream) ? allocate(1, sizeof *recording) : NULL;
    if (recording != NULL) {
        recording->commands = stream->held;
        stream->held = (commands_t){0};
    }
    stream_drain(stream);
    return recording;
}

bool stream_follow_program(stream_t *stream, program_stream_t leader)
{
    assert(!stream->running && stream->rows == 0);
    bool is_busy;
    if (!program_stream_mark(leader, stream->gpu, stream->event, &is_busy)) {
        return false;
    }
    if (!is_busy) {
        return true;
    }
    stream->running = true;
    if (stream->fixed == NULL) {
        stream->fixed = fixed_streams_take_follower(&stream->gpu->fixed_streams);
    }
    stream->is_held = stream->fixed != &stream->gpu->fixed_streams.follower;
    if (stream->is_held) {
        return true;
    }
    return CUDA(cuStreamWaitEvent, stream->fixed->handle, stream->event, 0);
}

bool stream_can_lead(const stream_t *leader, const gpu_t *gpu)
{
    return leader->gpu == gpu && !leader->is_held;
}

void stream_follow(stream_t *stream, const stream_t *leader)
{
    assert(stream->fixed == NULL && stream_can_lead(leader, stream->gpu));
    if (leader->running) {
        stream->fixed = fixed_stream_join(leader->fixed);
        stream->unsubmitted = true;
    }
}

bool stream_is_idle(const stream_t *stream)
{
    return !stream->running;
}

static bool issue_held(stream_t *stream)
{
    stream->is_held = false;
    ARRAY_FOR_EACH (command, stream->held) {
        if (!command_issue(command, handle_for_work(stream))) {
            return false;
        }
    }
    commands_drop(&stream->held);
    stream->running = stream->fixed != NULL;
    if (!stream->running) {
        return true;
    }
    return CUDA(cuEventRecord, stream->event, stream->fixed->handle);
}

bool stream_poll(stream_t *stream, bool *finished)
{
    *finished = !stream->running;
    if (*finished) {
        return true;
    }
    const CUresult result = driver.cuEventQuery(stream->event);
    if (result == CUDA_ERROR_NOT_READY) {
        return true;
    }
    if (!driver_check(result, "cuEventQuery")) {
        return false;
    }
    if (!stream->is_held) {
        stream->running = false;
    } else if (!IN_CONTEXT(stream->gpu, issue_held(stream))) {
        return false;
    }
    *finished = !stream->running;
    if (*finished && !stream->unsubmitted) {
        leave_fixed_stream(stream);
    }
    return true;
}

void stream_drain(stream_t *stream)
{
    clear_batch(stream);
    commands_drop(&stream->held);
    stream->unsubmitted = stream->running = stream->is_held = false;
    if (stream->fixed != NULL) {
        /* If this fails too, the context is broken and runs nothing more. The first error stands.
         */
        (void)driver.cuStreamSynchronize(stream->fixed->handle);
    }
    leave_fixed_stream(stream);
}
