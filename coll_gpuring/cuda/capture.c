#include "cuda/capture.h"

#include <assert.h>

#include "cuda/driver.h"

static _Thread_local struct {
    int depth;
    bool is_relaxed;
    CUstreamCaptureMode callers_mode;
} thread;

/* An exit handler may call MPI after the driver has shut down, when no capture is left to spoil. */
static bool exchange(CUstreamCaptureMode *mode)
{
    const CUresult result = driver.cuThreadExchangeStreamCaptureMode(mode);
    if (result == CUDA_ERROR_DEINITIALIZED) {
        return true;
    }
    return driver_check(result, "cuThreadExchangeStreamCaptureMode");
}

bool capture_relax(void)
{
    if (!thread.is_relaxed && driver.is_in_use) {
        thread.callers_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        if (!exchange(&thread.callers_mode)) {
            return false;
        }
        thread.is_relaxed = true;
    }
    thread.depth++;
    return true;
}

void capture_enclose(void)
{
    thread.depth++;
}

bool capture_restore(void)
{
    assert(thread.depth > 0);
    if (--thread.depth > 0 || !thread.is_relaxed) {
        return true;
    }
    const bool restored = exchange(&thread.callers_mode);
    thread.is_relaxed = !restored; /* then the next call tries again */
    return restored;
}
