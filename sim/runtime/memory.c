#include "runtime/runtime.h"

#include <string.h>

/* Defines the body of a call that stores to `pointer` what a driver call stores to `address`. */
#define RETURN_ADDRESS(pointer, call)                          \
    CUdeviceptr address = 0;                                   \
    REQUIRE((pointer) != NULL, report(cudaErrorInvalidValue)); \
    TRY(WITH_CONTEXT(call));                                   \
    *(pointer) = (void *)address;                              \
    return cudaSuccess

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    RETURN_ADDRESS(devPtr, size == 0 ? CUDA_SUCCESS : cuMemAlloc(&address, size));
}

cudaError_t cudaMallocManaged(void **devPtr, size_t size, unsigned flags)
{
    RETURN_ADDRESS(devPtr, size == 0 ? CUDA_SUCCESS : cuMemAllocManaged(&address, size, flags));
}

cudaError_t cudaMallocPitch(void **devPtr, size_t *pitch, size_t width, size_t height)
{
    RETURN_ADDRESS(devPtr, cuMemAllocPitch(&address, pitch, width, height, sizeof(int)));
}

cudaError_t cudaFree(void *devPtr)
{
    return WITH_CONTEXT(cuMemFree((CUdeviceptr)devPtr));
}

cudaError_t cudaMallocAsync(void **devPtr, size_t size, cudaStream_t hStream)
{
    RETURN_ADDRESS(devPtr, cuMemAllocAsync(&address, size, hStream));
}

cudaError_t cudaMallocFromPoolAsync(void **ptr, size_t size, cudaMemPool_t memPool,
                                    cudaStream_t stream)
{
    RETURN_ADDRESS(ptr, cuMemAllocFromPoolAsync(&address, size, memPool, stream));
}

cudaError_t cudaFreeAsync(void *devPtr, cudaStream_t hStream)
{
    return WITH_CONTEXT(cuMemFreeAsync((CUdeviceptr)devPtr, hStream));
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    return WITH_CONTEXT(cuMemGetInfo(free, total));
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned flags)
{
    return WITH_CONTEXT(cuMemHostAlloc(pHost, size, flags));
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
    return cudaHostAlloc(ptr, size, cudaHostAllocDefault);
}

cudaError_t cudaFreeHost(void *ptr)
{
    return WITH_CONTEXT(cuMemFreeHost(ptr));
}

cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned flags)
{
    return WITH_CONTEXT(cuMemHostRegister(ptr, size, flags));
}

cudaError_t cudaHostUnregister(void *ptr)
{
    return WITH_CONTEXT(cuMemHostUnregister(ptr));
}

cudaError_t cudaHostGetDevicePointer(void **pDevice, void *pHost, unsigned flags)
{
    RETURN_ADDRESS(pDevice, cuMemHostGetDevicePointer(&address, pHost, flags));
}

cudaError_t cudaHostGetFlags(unsigned *pFlags, void *pHost)
{
    return WITH_CONTEXT(cuMemHostGetFlags(pFlags, pHost));
}

/* Sets only the members that CUDA 12 and 13 have in common. */
cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *ptr)
{
    REQUIRE(attributes != NULL, report(cudaErrorInvalidValue));
    unsigned type = 0;
    unsigned managed = 0;
    CUpointer_attribute asked[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER};
    void *answers[] = {&type, &managed, &attributes->device, &attributes->devicePointer,
                       &attributes->hostPointer};
    TRY(WITH_DRIVER(cuPointerGetAttributes(COUNT_OF(asked), asked, answers, (CUdeviceptr)ptr)));
    attributes->type = managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    if (attributes->type == cudaMemoryTypeUnregistered) {
        attributes->hostPointer = (void *)ptr;
    }
    return cudaSuccess;
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *devPtr)
{
    return WITH_CONTEXT(cuIpcGetMemHandle((CUipcMemHandle *)handle, (CUdeviceptr)devPtr));
}

cudaError_t cudaIpcOpenMemHandle(void **devPtr, cudaIpcMemHandle_t handle, unsigned flags)
{
    CUipcMemHandle driver_handle;
    memcpy(&driver_handle, &handle, sizeof driver_handle);
    RETURN_ADDRESS(devPtr, cuIpcOpenMemHandle(&address, driver_handle, flags));
}

cudaError_t cudaIpcCloseMemHandle(void *devPtr)
{
    return WITH_CONTEXT(cuIpcCloseMemHandle((CUdeviceptr)devPtr));
}
