/* The calls whose ABI differs between CUDA 12 and 13. Only the toolkit's version has them. */
#include "runtime/runtime.h"

#include <string.h>

#if RUNTIME_MAJOR == CUDART_VERSION / 1000

static CUresult read_attributes(struct cudaDeviceProp *p, int device)
{
    int shared_bytes;
    int pitch;
    const struct {
        int *value;
        enum cudaDeviceAttr attribute;
    } rows[] = {
        {&p->major, cudaDevAttrComputeCapabilityMajor},
        {&p->minor, cudaDevAttrComputeCapabilityMinor},
        {&p->multiProcessorCount, cudaDevAttrMultiProcessorCount},
        {&p->warpSize, cudaDevAttrWarpSize},
        {&p->regsPerBlock, cudaDevAttrMaxRegistersPerBlock},
        {&p->maxThreadsPerMultiProcessor, cudaDevAttrMaxThreadsPerMultiProcessor},
        {&p->maxThreadsPerBlock, cudaDevAttrMaxThreadsPerBlock},
        {&p->maxThreadsDim[0], cudaDevAttrMaxBlockDimX},
        {&p->maxThreadsDim[1], cudaDevAttrMaxBlockDimY},
        {&p->maxThreadsDim[2], cudaDevAttrMaxBlockDimZ},
        {&p->maxGridSize[0], cudaDevAttrMaxGridDimX},
        {&p->maxGridSize[1], cudaDevAttrMaxGridDimY},
        {&p->maxGridSize[2], cudaDevAttrMaxGridDimZ},
        {&p->pciDomainID, cudaDevAttrPciDomainId},
        {&p->pciBusID, cudaDevAttrPciBusId},
        {&p->asyncEngineCount, cudaDevAttrAsyncEngineCount},
        {&p->concurrentKernels, cudaDevAttrConcurrentKernels},
        {&p->unifiedAddressing, cudaDevAttrUnifiedAddressing},
        {&p->canMapHostMemory, cudaDevAttrCanMapHostMemory},
        {&p->hostRegisterSupported, cudaDevAttrHostRegisterSupported},
        {&p->canUseHostPointerForRegisteredMem, cudaDevAttrCanUseHostPointerForRegisteredMem},
        {&p->managedMemory, cudaDevAttrManagedMemory},
        {&p->concurrentManagedAccess, cudaDevAttrConcurrentManagedAccess},
        {&p->memoryPoolsSupported, cudaDevAttrMemoryPoolsSupported},
        {&shared_bytes, cudaDevAttrMaxSharedMemoryPerBlock},
        {&pitch, cudaDevAttrMaxPitch},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        TRY(cuDeviceGetAttribute(rows[i].value, (CUdevice_attribute)rows[i].attribute, device));
    }
    p->sharedMemPerBlock = (size_t)shared_bytes;
    p->memPitch = (size_t)pitch;
    return CUDA_SUCCESS;
}

static CUresult read_properties(struct cudaDeviceProp *properties, int device)
{
    REQUIRE(properties != NULL, CUDA_ERROR_INVALID_VALUE);
    memset(properties, 0, sizeof *properties);
    TRY(cuDeviceGetName(properties->name, sizeof properties->name, device));
    TRY(cuDeviceGetUuid(&properties->uuid, device));
    TRY(cuDeviceTotalMem(&properties->totalGlobalMem, device));
    return read_attributes(properties, device);
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    return WITH_DRIVER(read_properties(prop, device));
}

#if RUNTIME_MAJOR >= 13
static CUmemLocation driver_location(struct cudaMemLocation location)
{
    return (CUmemLocation){.type = (CUmemLocationType)location.type, .id = location.id};
}

cudaError_t cudaMemAdvise(const void *devPtr, size_t count, enum cudaMemoryAdvise advice,
                          struct cudaMemLocation location)
{
    return WITH_CONTEXT(
        cuMemAdvise((CUdeviceptr)devPtr, count, (CUmem_advise)advice, driver_location(location)));
}

cudaError_t cudaMemPrefetchAsync(const void *devPtr, size_t count, struct cudaMemLocation location,
                                 unsigned flags, cudaStream_t stream)
{
    return WITH_CONTEXT(
        cuMemPrefetchAsync((CUdeviceptr)devPtr, count, driver_location(location), flags, stream));
}
#else
cudaError_t cudaMemAdvise(const void *devPtr, size_t count, enum cudaMemoryAdvise advice,
                          int device)
{
    return WITH_CONTEXT(cuMemAdvise((CUdeviceptr)devPtr, count, (CUmem_advise)advice, device));
}

cudaError_t cudaMemPrefetchAsync(const void *devPtr, size_t count, int dstDevice,
                                 cudaStream_t stream)
{
    return WITH_CONTEXT(cuMemPrefetchAsync((CUdeviceptr)devPtr, count, dstDevice, stream));
}
#endif

#endif
