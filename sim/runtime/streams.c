/* Streams and events, whose handles and flags are the driver's. */
#include "runtime/runtime.h"

#include <stdlib.h>

cudaError_t cudaStreamCreate(cudaStream_t *pStream)
{
    return cudaStreamCreateWithFlags(pStream, cudaStreamDefault);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags)
{
    return WITH_CONTEXT(cuStreamCreate(pStream, flags));
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *pStream, unsigned flags, int priority)
{
    return WITH_CONTEXT(cuStreamCreateWithPriority(pStream, flags, priority));
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *leastPriority, int *greatestPriority)
{
    return WITH_CONTEXT(cuCtxGetStreamPriorityRange(leastPriority, greatestPriority));
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    return WITH_CONTEXT(cuStreamDestroy(stream));
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    return WITH_CONTEXT(cuStreamQuery(stream));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    return WITH_CONTEXT(cuStreamSynchronize(stream));
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    return WITH_CONTEXT(cuStreamWaitEvent(stream, event, flags));
}

cudaError_t cudaStreamGetFlags(cudaStream_t hStream, unsigned *flags)
{
    return WITH_CONTEXT(cuStreamGetFlags(hStream, flags));
}

cudaError_t cudaStreamGetPriority(cudaStream_t hStream, int *priority)
{
    return WITH_CONTEXT(cuStreamGetPriority(hStream, priority));
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void *userData)
{
    return WITH_CONTEXT(cuLaunchHostFunc(stream, fn, userData));
}

typedef struct {
    cudaStreamCallback_t function;
    void *argument;
} callback_t;

static void call_back(CUstream stream, CUresult status, void *argument)
{
    callback_t *callback = argument;
    callback->function(stream, (cudaError_t)status, callback->argument);
    free(callback);
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback,
                                  void *userData, unsigned flags)
{
    REQUIRE(callback != NULL, report(cudaErrorInvalidValue));
    callback_t *queued = malloc(sizeof *queued);
    REQUIRE(queued != NULL, report(cudaErrorMemoryAllocation));
    *queued = (callback_t){callback, userData};
    const cudaError_t error = WITH_CONTEXT(cuStreamAddCallback(stream, call_back, queued, flags));
    if (error != cudaSuccess) {
        free(queued);
    }
    return error; // NOLINT(clang-analyzer-unix.Malloc): call_back frees it
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    return WITH_CONTEXT(cuEventCreate(event, flags));
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    return WITH_DRIVER(cuEventDestroy(event));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    return WITH_CONTEXT(cuEventRecord(event, stream));
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags)
{
    return WITH_CONTEXT(cuEventRecordWithFlags(event, stream, flags));
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    return WITH_DRIVER(cuEventQuery(event));
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    return WITH_DRIVER(cuEventSynchronize(event));
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    return WITH_DRIVER(cuEventElapsedTime(ms, start, end));
}
