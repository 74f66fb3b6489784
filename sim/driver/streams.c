#include "driver/streams.h"

#include "driver/call.h"
#include "driver/capture.h"
#include "driver/contexts.h"
#include "driver/counters.h"

#include <stdlib.h>

enum {
    LEAST_PRIORITY = 0,
    GREATEST_PRIORITY = -5,
};

CUresult stream_create(context_t *context, unsigned flags, stream_t **stream)
{
    *stream = object_create(OBJECT_STREAM, sizeof **stream, context);
    REQUIRE(*stream != NULL, CUDA_ERROR_OUT_OF_MEMORY);
    (*stream)->flags = flags;
    (*stream)->queue = (int)(context->streams_made++ % (unsigned)machine.work_queues);
    return CUDA_SUCCESS;
}

static CUresult find_per_thread_stream(context_t *context, stream_t **stream)
{
    static uint64_t threads;
    static _Thread_local uint64_t thread;
    thread = thread != 0 ? thread : ++threads;
    for (size_t cursor = 0; (*stream = object_next(OBJECT_STREAM, context, &cursor)) != NULL;) {
        if ((*stream)->thread == thread) {
            return CUDA_SUCCESS;
        }
    }
    TRY(stream_create(context, CU_STREAM_DEFAULT, stream));
    (*stream)->thread = thread;
    return CUDA_SUCCESS;
}

CUresult stream_find(CUstream handle, stream_t **stream)
{
    if (handle == NULL || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
        context_t *context;
        TRY(context_find(NULL, &context));
        *stream = context->legacy_stream;
        if (handle == CU_STREAM_PER_THREAD) {
            TRY(find_per_thread_stream(context, stream));
        }
    } else {
        *stream = object_find(OBJECT_STREAM, handle);
        REQUIRE(*stream != NULL && !(*stream)->destroyed, CUDA_ERROR_INVALID_HANDLE);
    }
    return (*stream)->object.context->fault;
}

static work_t *new_wait(mark_t mark)
{
    work_t *wait = malloc(sizeof *wait);
    if (wait != NULL) {
        *wait = (work_t){.after = mark};
    }
    return wait;
}

/* Makes `stream` wait for the work now in `other`, unless `*awaited` says that it already does. */
static CUresult follow(stream_t *stream, const stream_t *other, uint64_t *awaited)
{
    const mark_t end = stream_end(other);
    if (end.ticket > *awaited) {
        work_t *wait = new_wait(end);
        REQUIRE(wait != NULL, CUDA_ERROR_OUT_OF_MEMORY);
        TRY(scheduler_append(stream, wait));
        *awaited = end.ticket;
    }
    return CUDA_SUCCESS;
}

/* The legacy stream waits for its context's blocking streams, and they wait for it. */
static CUresult order_with_legacy(stream_t *stream)
{
    TRY(capture_check_stream(stream));
    const context_t *context = stream->object.context;
    if (stream != context->legacy_stream) {
        return stream_is_blocking(stream) ? follow(stream, context->legacy_stream, &stream->follows)
                                          : CUDA_SUCCESS;
    }
    for (stream_t *other = NULL; (other = next_busy_stream(other)) != NULL;) {
        if (other != stream && other->object.context == context && stream_is_blocking(other)) {
            TRY(follow(stream, other, &other->leads));
        }
    }
    return CUDA_SUCCESS;
}

/* A work queue starts its work in order, so what waits there holds up the queue's other streams. */
static CUresult order_in_queue(stream_t *stream)
{
    const mark_t ahead = stream->object.context->queues[stream->queue];
    if (ahead.stream == stream->object.handle || mark_reached(ahead)) {
        return CUDA_SUCCESS;
    }
    work_t *wait = new_wait(ahead);
    REQUIRE(wait != NULL, CUDA_ERROR_OUT_OF_MEMORY);
    return scheduler_append(stream, wait);
}

CUresult stream_submit(stream_t *stream, work_t *work)
{
    REQUIRE(work != NULL, CUDA_ERROR_OUT_OF_MEMORY);
    if (work->node_bytes > 0 && capture_is_under_way(stream)) {
        return capture_keep(stream, work);
    }
    CUresult status = order_with_legacy(stream);
    if (status == CUDA_SUCCESS) {
        status = order_in_queue(stream);
    }
    if (status != CUDA_SUCCESS) {
        free(work);
        return status;
    }
    count_call();
    const mark_t before = stream_end(stream);
    TRY(scheduler_append(stream, work));
    if (work->count != NULL) {
        work->count(work, stream);
    }
    const bool is_wait = work->run == NULL;
    stream->object.context->queues[stream->queue] = is_wait ? stream_end(stream) : before;
    return CUDA_SUCCESS;
}

CUresult stream_await(stream_t *stream, mark_t mark)
{
    return stream_submit(stream, new_wait(mark));
}

CUresult stream_synchronize(stream_t *stream)
{
    const context_t *context = stream->object.context;
    TRY(order_with_legacy(stream));
    scheduler_wait(stream_end(stream));
    return context->fault;
}

static int clamp_priority(int priority)
{
    if (priority < GREATEST_PRIORITY) {
        return GREATEST_PRIORITY;
    }
    return priority > LEAST_PRIORITY ? LEAST_PRIORITY : priority;
}

CUresult cuStreamCreateWithPriority(CUstream *phStream, unsigned flags, int priority)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE_VALID(phStream != NULL && flags <= CU_STREAM_NON_BLOCKING);
    stream_t *stream;
    TRY(stream_create(call.context, flags, &stream));
    stream->priority = clamp_priority(priority);
    *phStream = stream->object.handle;
    counters.streams++;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    ENTER(NEEDS_CONTEXT);
    return cuStreamCreateWithPriority(phStream, Flags, LEAST_PRIORITY);
}

CUresult cuCtxGetStreamPriorityRange(int *leastPriority, int *greatestPriority)
{
    ENTER(NEEDS_CONTEXT);
    if (leastPriority != NULL) {
        *leastPriority = LEAST_PRIORITY;
    }
    if (greatestPriority != NULL) {
        *greatestPriority = GREATEST_PRIORITY;
    }
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream)
{
    ENTER(NEEDS_INIT);
    stream_t *stream = object_find(OBJECT_STREAM, hStream);
    REQUIRE(stream != NULL && !stream->destroyed, CUDA_ERROR_INVALID_HANDLE);
    stream->destroyed = true;
    count_call();
    if (stream->head == NULL) {
        object_destroy(&stream->object);
    }
    return CUDA_SUCCESS;
}

/* cuda.h promises an answer about the named stream only, even if that is the legacy one. */
CUresult cuStreamQuery(CUstream hStream)
{
    ENTER_STREAM(NEEDS_INIT, hStream);
    TRY(capture_check_stream(stream));
    return scheduler_poll(stream_end(stream)) ? stream->object.context->fault
                                              : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    ENTER_STREAM(NEEDS_INIT, hStream);
    counters.waits++;
    return stream_synchronize(stream);
}

/* Defines the body of a query that stores an expression of `stream` to `answer`. */
#define ANSWER(handle, answer, expression) \
    ENTER_STREAM(NEEDS_INIT, handle);      \
    REQUIRE_VALID((answer) != NULL);       \
    *(answer) = (expression);              \
    return CUDA_SUCCESS

CUresult cuStreamGetFlags(CUstream hStream, unsigned *flags)
{
    ANSWER(hStream, flags, stream->flags);
}

CUresult cuStreamGetPriority(CUstream hStream, int *priority)
{
    ANSWER(hStream, priority, stream->priority);
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx)
{
    ANSWER(hStream, pctx, stream->object.context->object.handle);
}

typedef struct {
    work_t work;
    CUhostFn function;         /* either this, which a fault cancels, */
    CUstreamCallback callback; /* or this, which is told of it */
    CUstream stream;
    void *argument;
} host_call_t;

static CUresult run_host_call(work_t *work, context_t *context)
{
    const host_call_t *host = (host_call_t *)work;
    const CUresult fault = context->fault;
    pthread_mutex_unlock(&driver_lock);
    if (host->callback != NULL) {
        host->callback(host->stream, fault, host->argument);
    } else if (fault == CUDA_SUCCESS) {
        host->function(host->argument);
    }
    pthread_mutex_lock(&driver_lock);
    return CUDA_SUCCESS;
}

static CUresult submit_host_call(stream_t *stream, host_call_t host)
{
    host_call_t *queued = malloc(sizeof *queued);
    REQUIRE(queued != NULL, CUDA_ERROR_OUT_OF_MEMORY);
    *queued = host;
    queued->work = (work_t){.run = run_host_call,
                            .node_bytes = host.function != NULL ? sizeof host : 0,
                            .despite_fault = true,
                            .on_host = true};
    return stream_submit(stream, &queued->work);
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData)
{
    ENTER_STREAM(NEEDS_INIT, hStream);
    REQUIRE_VALID(fn != NULL);
    return submit_host_call(stream, (host_call_t){.function = fn, .argument = userData});
}

CUresult cuStreamAddCallback(CUstream hStream, CUstreamCallback callback, void *userData,
                             unsigned flags)
{
    ENTER_STREAM(NEEDS_INIT, hStream);
    REQUIRE_VALID(callback != NULL && flags == 0);
    return submit_host_call(
        stream, (host_call_t){.callback = callback, .stream = hStream, .argument = userData});
}
