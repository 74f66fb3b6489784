/* The CUDA runtime as a thin layer over the driver's public symbols, where UCX's hooks see it. */
#ifndef SIM_RUNTIME_RUNTIME_H
#define SIM_RUNTIME_RUNTIME_H

#pragma GCC visibility push(default)
#include <cuda.h>
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#include "common/support.h"

extern _Thread_local cudaError_t last_error;

/* Keeps a failure as the thread's last error, and returns it. */
static inline cudaError_t report(cudaError_t error)
{
    if (error != cudaSuccess && error != cudaErrorNotReady) {
        last_error = error;
    }
    return error;
}

static inline cudaError_t from_driver(CUresult status)
{
    return report((cudaError_t)status);
}

/* Makes the thread's device's primary context current, unless a live context is. */
CUresult ensure_context(void);

/* A device's primary context, which the runtime keeps retained. */
CUresult primary_context(int device, CUcontext *context);

/* The runtime's result of a driver call that needs cuInit, or a context. */
#define AFTER(preparation, call)                                   \
    __extension__({                                                \
        const CUresult prepared = (preparation);                   \
        from_driver(prepared == CUDA_SUCCESS ? (call) : prepared); \
    })
#define WITH_DRIVER(call) AFTER(cuInit(0), call)
#define WITH_CONTEXT(call) AFTER(ensure_context(), call)

#endif
