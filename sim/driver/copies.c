/* The many spellings of cuMemcpy and cuMemset. */
#include "driver/call.h"
#include "driver/contexts.h"
#include "driver/transfer.h"

#define SIDE(address, type, pitch) ((side_t){address, type, pitch, NULL})
#define UNIFIED(address) SIDE(address, CU_MEMORYTYPE_UNIFIED, 0)
#define DEVICE(address) SIDE(address, CU_MEMORYTYPE_DEVICE, 0)
#define HOST(pointer) SIDE((CUdeviceptr)(pointer), CU_MEMORYTYPE_HOST, 0)
#define PITCHED(address, pitch) SIDE(address, CU_MEMORYTYPE_DEVICE, pitch)
#define ROW(width) ((shape_t){width, 1})

/* Defines a call and its Async twin. `result` may use the parameters, and `timing`. */
#define DEFINE_PAIR(name, result, ...)                  \
    CUresult name(__VA_ARGS__)                          \
    {                                                   \
        ENTER(NEEDS_CONTEXT);                           \
        const timing_t timing = SYNCHRONOUS;            \
        return result;                                  \
    }                                                   \
    CUresult name##Async(__VA_ARGS__, CUstream hStream) \
    {                                                   \
        ENTER(NEEDS_CONTEXT);                           \
        const timing_t timing = ON_STREAM(hStream);     \
        return result;                                  \
    }

static CUresult copy_between(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                             CUcontext from_context, size_t bytes, timing_t timing)
{
    side_t destination = DEVICE(to);
    side_t source = DEVICE(from);
    TRY(context_find(to_context, &destination.context));
    TRY(context_find(from_context, &source.context));
    return transfer_copy(destination, source, ROW(bytes), timing);
}

static CUresult corner(CUmemorytype type, const void *host, CUdeviceptr device, size_t pitch,
                       size_t x, size_t y, side_t *side)
{
    REQUIRE(type != CU_MEMORYTYPE_ARRAY, CUDA_ERROR_NOT_SUPPORTED);
    REQUIRE_VALID(type >= CU_MEMORYTYPE_HOST && type <= CU_MEMORYTYPE_UNIFIED);
    const CUdeviceptr base = type == CU_MEMORYTYPE_HOST ? (CUdeviceptr)host : device;
    *side = SIDE(base + y * pitch + x, type, pitch);
    return CUDA_SUCCESS;
}

static CUresult copy_2d(const CUDA_MEMCPY2D *copy, timing_t timing)
{
    side_t to;
    side_t from;
    REQUIRE_VALID(copy != NULL);
    TRY(corner(copy->dstMemoryType, copy->dstHost, copy->dstDevice, copy->dstPitch,
               copy->dstXInBytes, copy->dstY, &to));
    TRY(corner(copy->srcMemoryType, copy->srcHost, copy->srcDevice, copy->srcPitch,
               copy->srcXInBytes, copy->srcY, &from));
    return transfer_copy(to, from, (shape_t){copy->WidthInBytes, copy->Height}, timing);
}

DEFINE_PAIR(cuMemcpy, transfer_copy(UNIFIED(dst), UNIFIED(src), ROW(ByteCount), timing),
            CUdeviceptr dst, CUdeviceptr src, size_t ByteCount)
DEFINE_PAIR(cuMemcpyHtoD, transfer_copy(DEVICE(dstDevice), HOST(srcHost), ROW(ByteCount), timing),
            CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount)
DEFINE_PAIR(cuMemcpyDtoH, transfer_copy(HOST(dstHost), DEVICE(srcDevice), ROW(ByteCount), timing),
            void *dstHost, CUdeviceptr srcDevice, size_t ByteCount)
DEFINE_PAIR(cuMemcpyDtoD,
            transfer_copy(DEVICE(dstDevice), DEVICE(srcDevice), ROW(ByteCount), timing),
            CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount)
DEFINE_PAIR(cuMemcpyPeer,
            copy_between(dstDevice, dstContext, srcDevice, srcContext, ByteCount, timing),
            CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
            CUcontext srcContext, size_t ByteCount)
DEFINE_PAIR(cuMemcpy2D, copy_2d(pCopy, timing), const CUDA_MEMCPY2D *pCopy)

CUresult cuMemcpy2DUnaligned(const CUDA_MEMCPY2D *pCopy)
{
    ENTER(NEEDS_CONTEXT);
    return copy_2d(pCopy, SYNCHRONOUS);
}

#define DEFINE_MEMSETS(bits, T, value)                                              \
    DEFINE_PAIR(cuMemsetD##bits,                                                    \
                transfer_fill(DEVICE(dstDevice), value, sizeof(T), ROW(N), timing), \
                CUdeviceptr dstDevice, T value, size_t N)                           \
    DEFINE_PAIR(cuMemsetD2D##bits,                                                  \
                transfer_fill(PITCHED(dstDevice, dstPitch), value, sizeof(T),       \
                              (shape_t){Width, Height}, timing),                    \
                CUdeviceptr dstDevice, size_t dstPitch, T value, size_t Width, size_t Height)

DEFINE_MEMSETS(8, unsigned char, uc)
DEFINE_MEMSETS(16, unsigned short, us)
DEFINE_MEMSETS(32, unsigned, ui)
