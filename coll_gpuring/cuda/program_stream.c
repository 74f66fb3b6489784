#include "cuda/program_stream.h"

#include "cuda/driver.h"
#include "support/error.h"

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

static bool mark_legacy(CUevent event, bool *is_busy)
{
    bool is_usable;
    if (!ask_if_legacy_is_usable(&is_usable)) {
        return false;
    }
    /* The legacy stream is usually idle, and to ask is much quicker than to wait for an event. */
    const CUresult state =
        is_usable ? driver.cuStreamQuery(CU_STREAM_LEGACY) : CUDA_ERROR_NOT_READY;
    *is_busy = state == CUDA_ERROR_NOT_READY;
    if (!*is_busy) {
        return driver_check(state, "cuStreamQuery");
    }
    return record_behind_legacy(event, is_usable);
}

static bool mark_named(CUstream stream, const gpu_t *gpu, CUevent event, bool *is_busy)
{
    CUstreamCaptureStatus capture;
    CUcontext context;
    if (!CUDA(cuStreamIsCapturing, stream, &capture)) {
        return false;
    }
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE) {
        return FAIL("it is being captured, and MPI calls cannot be part of a graph");
    }
    if (!CUDA(cuStreamGetCtx, stream, &context)) {
        return false;
    }
    if (context != gpu->context) {
        return FAIL("it belongs to another GPU or context than the call's buffers");
    }
    const CUresult state = driver.cuStreamQuery(stream);
    *is_busy = state == CUDA_ERROR_NOT_READY;
    if (!*is_busy) {
        return driver_check(state, "cuStreamQuery");
    }
    return CUDA(cuEventRecord, event, stream);
}

static bool is_legacy(program_stream_t stream)
{
    return stream == PROGRAM_DEFAULT_STREAM || (CUstream)stream == CU_STREAM_LEGACY;
}

bool program_stream_mark(program_stream_t stream, const gpu_t *gpu, CUevent event, bool *is_busy)
{
    if (is_legacy(stream)) {
        return mark_legacy(event, is_busy);
    }
    if (!mark_named((CUstream)stream, gpu, event, is_busy)) {
        return FAIL("the stream %p, which the info key gpuring_stream names: %s", (void *)stream,
                    error_cause());
    }
    return true;
}

bool program_stream_is_on(program_stream_t stream, const gpu_t *gpu, bool *is_on_it)
{
    CUcontext context = gpu->context;
    if (!is_legacy(stream) && !CUDA(cuStreamGetCtx, (CUstream)stream, &context)) {
        return false;
    }
    *is_on_it = context == gpu->context;
    return true;
}

bool program_stream_await_default(void)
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
