#include "driver/capture.h"

#include "driver/contexts.h"
#include "driver/graphs.h"
#include "driver/streams.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

typedef struct capture {
    LIST_ENTRY(capture) link;
    CUstream stream;
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool invalidated;
    nodes_t nodes;
} capture_t;

static LIST_HEAD(, capture) captures;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static void forget(capture_t *capture)
{
    LIST_REMOVE(capture, link);
    nodes_free(&capture->nodes);
    free(capture);
}

/* Whether an action, on a stream or a context or neither, conflicts with a stream's capture. */
typedef bool conflict_fn(const capture_t *capture, const stream_t *captured, const void *subject);

static bool has_conflict(conflict_fn *conflicts, const void *subject, bool invalidates)
{
    bool found = false;
    for (capture_t *capture = LIST_FIRST(&captures), *next; capture != NULL; capture = next) {
        next = LIST_NEXT(capture, link);
        const stream_t *captured = object_find(OBJECT_STREAM, capture->stream);
        if (captured == NULL) { /* the capture ended with its stream or its context */
            forget(capture);
        } else if (conflicts(capture, captured, subject)) {
            capture->invalidated |= invalidates;
            found = true;
        }
    }
    return found;
}

static bool forbids_unsafe_calls(const capture_t *capture, const stream_t *captured,
                                 const void *unused)
{
    (void)captured, (void)unused;
    if (pthread_equal(capture->thread, pthread_self())) {
        return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
               thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    }
    return capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

static bool is_on_stream(const capture_t *capture, const stream_t *captured, const void *stream)
{
    (void)capture;
    return captured == stream;
}

static bool is_in_context(const capture_t *capture, const stream_t *captured, const void *context)
{
    (void)capture;
    return captured->object.context == context;
}

static bool blocks_legacy(const capture_t *capture, const stream_t *captured, const void *stream)
{
    (void)capture;
    return stream_is_blocking(captured) && captured->object.context->legacy_stream == stream;
}

/* CUDA does not list its "potentially unsafe" calls. These are all that allocate, free or wait. */
static bool is_unsafe(const char *function)
{
    static const char *const unsafe[] = {"cuMemAlloc",
                                         "cuMemAllocPitch",
                                         "cuMemAllocManaged",
                                         "cuMemAllocHost",
                                         "cuMemHostAlloc",
                                         "cuMemHostRegister",
                                         "cuMemFree",
                                         "cuMemFreeHost",
                                         "cuMemHostUnregister",
                                         "cuIpcOpenMemHandle",
                                         "cuIpcCloseMemHandle",
                                         "cuModuleLoadData",
                                         "cuModuleLoadFatBinary",
                                         "cuModuleUnload",
                                         "cuDevicePrimaryCtxRetain",
                                         "cuEventQuery",
                                         "cuEventSynchronize",
                                         "cuStreamQuery",
                                         "cuStreamSynchronize"};
    for (size_t i = 0; i < COUNT_OF(unsafe); i++) {
        if (entry_is_named(function, unsafe[i])) {
            return true;
        }
    }
    return false;
}

CUresult capture_check_call(const char *function)
{
    REQUIRE(LIST_EMPTY(&captures) || !is_unsafe(function) ||
                !has_conflict(forbids_unsafe_calls, NULL, true),
            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return CUDA_SUCCESS;
}

CUresult capture_check_stream(const stream_t *stream)
{
    REQUIRE(!has_conflict(is_on_stream, stream, true), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(!has_conflict(blocks_legacy, stream, true), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    return CUDA_SUCCESS;
}

CUresult capture_check_context(const context_t *context)
{
    REQUIRE(!has_conflict(is_in_context, context, true), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return CUDA_SUCCESS;
}

static capture_t *capture_of(const stream_t *stream)
{
    capture_t *capture = LIST_FIRST(&captures);
    while (capture != NULL && capture->stream != stream->object.handle) {
        capture = LIST_NEXT(capture, link);
    }
    return capture;
}

bool capture_is_under_way(const stream_t *stream)
{
    return capture_of(stream) != NULL;
}

CUresult capture_keep(const stream_t *stream, work_t *work)
{
    capture_t *capture = capture_of(stream);
    if (capture->invalidated) {
        free(work);
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    nodes_append(&capture->nodes, work);
    count_call();
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    ENTER(NEEDS_INIT);
    REQUIRE_VALID(mode != NULL && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    const CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
    ENTER_STREAM(NEEDS_INIT, hStream);
    REQUIRE_VALID(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    REQUIRE(stream != stream->object.context->legacy_stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(capture_of(stream) == NULL, CUDA_ERROR_ILLEGAL_STATE);
    capture_t *capture = malloc(sizeof *capture);
    REQUIRE(capture != NULL, CUDA_ERROR_OUT_OF_MEMORY);
    *capture = (capture_t){.stream = stream->object.handle, .mode = mode, .thread = pthread_self()};
    LIST_INSERT_HEAD(&captures, capture, link);
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    ENTER_STREAM(NEEDS_INIT, hStream);
    REQUIRE_VALID(captureStatus != NULL);
    REQUIRE(!has_conflict(blocks_legacy, stream, false), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    const capture_t *capture = capture_of(stream);
    *captureStatus = CU_STREAM_CAPTURE_STATUS_NONE;
    if (capture != NULL) {
        *captureStatus = capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                              : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    }
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    ENTER_STREAM(NEEDS_INIT, hStream);
    REQUIRE_VALID(phGraph != NULL);
    *phGraph = NULL;
    capture_t *capture = capture_of(stream);
    REQUIRE(capture != NULL, CUDA_ERROR_ILLEGAL_STATE);
    REQUIRE(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
                pthread_equal(capture->thread, pthread_self()),
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    const CUresult status = capture->invalidated
                                ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                                : graph_create(&capture->nodes, stream->object.context, phGraph);
    forget(capture);
    return status;
}
