#include "cuda/program_stream.h"

#include "cuda/capture.h"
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
    CUcontext context;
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

bool program_stream_is_captured(program_stream_t stream, bool *is_captured)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (!is_legacy(stream) && !CUDA(cuStreamIsCapturing, (CUstream)stream, &status)) {
        return false;
    }
    *is_captured = status != CU_STREAM_CAPTURE_STATUS_NONE;
    return true;
}

static bool query(program_stream_t stream, stream_state_t *state)
{
    bool is_captured;
    bool is_usable = true;
    if (!program_stream_is_captured(stream, &is_captured) ||
        (is_legacy(stream) && !ask_if_legacy_is_usable(&is_usable))) {
        return false;
    }
    if (is_captured || !is_usable) {
        *state = STREAM_IS_CAPTURED;
        return true;
    }
    const CUresult result = driver.cuStreamQuery((CUstream)stream);
    if (result == CUDA_ERROR_NOT_READY) {
        *state = STREAM_IS_BUSY;
        return true;
    }
    return driver_check(result, "cuStreamQuery");
}

bool program_stream_ask(program_stream_t stream, stream_state_t *state)
{
    *state = STREAM_IS_IDLE;
    const bool is_default = is_legacy(stream) || (CUstream)stream == CU_STREAM_PER_THREAD;
    if (!driver_load() || driver.missing != NULL) {
        return is_default || FAIL("there is no CUDA driver of version 12 or later");
    }
    CUcontext context = NULL;
    if (is_default && (driver.cuCtxGetCurrent(&context) != CUDA_SUCCESS || context == NULL)) {
        return true;
    }
    driver.is_in_use = true;
    return DESPITE_CAPTURE(query(stream, state));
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
