#include "runtime/runtime.h"

/* Defines a call and its Async twin. `result` may use the parameters, `async` and `stream`. */
#define DEFINE_PAIR(name, result, ...)                        \
    cudaError_t name(__VA_ARGS__)                             \
    {                                                         \
        const bool async = false;                             \
        cudaStream_t stream = NULL;                           \
        return result;                                        \
    }                                                         \
    cudaError_t name##Async(__VA_ARGS__, cudaStream_t stream) \
    {                                                         \
        const bool async = true;                              \
        return result;                                        \
    }

/* Calls a driver function, or its Async twin. */
#define FORWARD(name, ...) \
    WITH_CONTEXT(async ? name##Async(__VA_ARGS__, stream) : name(__VA_ARGS__))

static cudaError_t copy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                        bool async, cudaStream_t stream)
{
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return FORWARD(cuMemcpyHtoD, (CUdeviceptr)to, from, bytes);
    case cudaMemcpyDeviceToHost:
        return FORWARD(cuMemcpyDtoH, to, (CUdeviceptr)from, bytes);
    case cudaMemcpyDeviceToDevice:
        return FORWARD(cuMemcpyDtoD, (CUdeviceptr)to, (CUdeviceptr)from, bytes);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        return FORWARD(cuMemcpy, (CUdeviceptr)to, (CUdeviceptr)from, bytes);
    default:
        return report(cudaErrorInvalidMemcpyDirection);
    }
}

static CUmemorytype side_type(enum cudaMemcpyKind kind, enum cudaMemcpyKind if_on_device)
{
    if (kind == cudaMemcpyDefault) {
        return CU_MEMORYTYPE_UNIFIED;
    }
    return kind == if_on_device || kind == cudaMemcpyDeviceToDevice ? CU_MEMORYTYPE_DEVICE
                                                                    : CU_MEMORYTYPE_HOST;
}

static cudaError_t copy_2d(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                           size_t width, size_t height, enum cudaMemcpyKind kind, bool async,
                           cudaStream_t stream)
{
    REQUIRE(kind <= cudaMemcpyDefault, report(cudaErrorInvalidMemcpyDirection));
    const CUDA_MEMCPY2D rectangle = {
        .srcMemoryType = side_type(kind, cudaMemcpyDeviceToHost),
        .srcHost = from,
        .srcDevice = (CUdeviceptr)from,
        .srcPitch = from_pitch,
        .dstMemoryType = side_type(kind, cudaMemcpyHostToDevice),
        .dstHost = to,
        .dstDevice = (CUdeviceptr)to,
        .dstPitch = to_pitch,
        .WidthInBytes = width,
        .Height = height,
    };
    return FORWARD(cuMemcpy2D, &rectangle);
}

static cudaError_t copy_peer(void *to, int to_device, const void *from, int from_device,
                             size_t bytes, bool async, cudaStream_t stream)
{
    CUcontext to_context;
    CUcontext from_context;
    TRY(from_driver(primary_context(to_device, &to_context)));
    TRY(from_driver(primary_context(from_device, &from_context)));
    return FORWARD(cuMemcpyPeer, (CUdeviceptr)to, to_context, (CUdeviceptr)from, from_context,
                   bytes);
}

DEFINE_PAIR(cudaMemcpy, copy(dst, src, count, kind, async, stream), void *dst, const void *src,
            size_t count, enum cudaMemcpyKind kind)
DEFINE_PAIR(cudaMemcpy2D, copy_2d(dst, dpitch, src, spitch, width, height, kind, async, stream),
            void *dst, size_t dpitch, const void *src, size_t spitch, size_t width, size_t height,
            enum cudaMemcpyKind kind)
DEFINE_PAIR(cudaMemcpyPeer, copy_peer(dst, dstDevice, src, srcDevice, count, async, stream),
            void *dst, int dstDevice, const void *src, int srcDevice, size_t count)
DEFINE_PAIR(cudaMemset, FORWARD(cuMemsetD8, (CUdeviceptr)devPtr, (unsigned char)value, count),
            void *devPtr, int value, size_t count)
DEFINE_PAIR(cudaMemset2D,
            FORWARD(cuMemsetD2D8, (CUdeviceptr)devPtr, pitch, (unsigned char)value, width, height),
            void *devPtr, size_t pitch, int value, size_t width, size_t height)
