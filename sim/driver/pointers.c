/* What the driver tells about an address, and the hints that it takes. */
#include "driver/access.h"
#include "driver/contexts.h"
#include "driver/devices.h"
#include "driver/pools.h"
#include "driver/reservations.h"
#include "driver/streams.h"

#define ANSWER(type, value, if_pageable) \
    (*(type *)data = found != NULL ? (value) : (if_pageable), CUDA_SUCCESS)

/* The range of mapped memory is its reservation, which answers also where nothing is mapped. */
static const allocation_t *range_around(const allocation_t *allocation, CUdeviceptr address)
{
    const allocation_t *reservation = reservation_find(address);
    return reservation != NULL ? reservation : allocation;
}

static CUresult describe_start(const allocation_t *found, void *data)
{
    return ANSWER(CUdeviceptr, found->address, 0);
}

static CUresult describe_size(const allocation_t *found, void *data)
{
    return ANSWER(size_t, found->size, 0);
}

static CUresult describe_access(const allocation_t *found, void *data)
{
    context_t *context;
    TRY(context_find(NULL, &context));
    return ANSWER(unsigned, kernel_access(found, context), ACCESS_NONE);
}

/* Host pages count as host memory even where the CPU may not touch them. */
static CUmemorytype type_of(const allocation_t *allocation)
{
    return is_host_memory(allocation) || allocation->device == THE_HOST ? CU_MEMORYTYPE_HOST
                                                                        : CU_MEMORYTYPE_DEVICE;
}

static int ordinal_of(const allocation_t *allocation)
{
    return allocation->device == THE_HOST ? CU_DEVICE_CPU : allocation->device;
}

static CUresult describe(const allocation_t *found, CUdeviceptr address,
                         CUpointer_attribute attribute, void *data)
{
    REQUIRE_VALID(data != NULL);
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return ANSWER(CUcontext, found->context != NULL ? found->context->object.handle : NULL,
                      NULL);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return ANSWER(unsigned, type_of(found), 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return ANSWER(CUdeviceptr, address, 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return ANSWER(CUdeviceptr, is_device_address(address) ? 0 : address, 0);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        return ANSWER(unsigned, found->sync_memops, 0);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        return ANSWER(unsigned long long, found->id, 0);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return ANSWER(unsigned, found->kind == MEMORY_MANAGED, 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return ANSWER(int, ordinal_of(found), CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        return ANSWER(unsigned, found->kind == MEMORY_DEVICE, 0);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return describe_start(range_around(found, address), data);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return describe_size(range_around(found, address), data);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        return describe_start(found, data);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        return describe_size(found, data);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        return describe_access(found, data);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return ANSWER(CUmemoryPool, found->pool != NULL ? found->pool->object.handle : NULL, NULL);
    case CU_POINTER_ATTRIBUTE_MAPPED:
        return ANSWER(unsigned, 1, 0);
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
        *(unsigned *)data = 0;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
        *(uint64_t *)data = 0;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    ENTER(NEEDS_INIT);
    const allocation_t *allocation = memory_find(ptr);
    REQUIRE_VALID(allocation != NULL);
    REQUIRE_VALID(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || !is_device_address(ptr));
    return describe(allocation, ptr, attribute, data);
}

/* Unlike the singular form, this one succeeds for pageable memory. */
CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr)
{
    ENTER(NEEDS_INIT);
    REQUIRE_VALID(attributes != NULL && data != NULL);
    const allocation_t *allocation = memory_find(ptr);
    for (unsigned i = 0; i < numAttributes; i++) {
        TRY(describe(allocation, ptr, attributes[i], data[i]));
    }
    return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    ENTER(NEEDS_INIT);
    allocation_t *allocation = memory_find(ptr);
    REQUIRE_VALID(allocation != NULL && value != NULL &&
                  attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
    REQUIRE(allocation->kind != MEMORY_MAPPED, CUDA_ERROR_NOT_SUPPORTED);
    allocation->sync_memops = *(const unsigned *)value != 0 || allocation->kind == MEMORY_MANAGED;
    if (allocation->sync_memops && allocation->context != NULL) {
        scheduler_wait(allocation->context->returned_early);
    }
    return CUDA_SUCCESS;
}

/* For mapped memory this is one mapping, however many a buffer spans. */
CUresult cuMemGetAddressRange(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr)
{
    ENTER(NEEDS_CONTEXT);
    const allocation_t *allocation = memory_find(dptr);
    REQUIRE(allocation != NULL, CUDA_ERROR_NOT_FOUND);
    if (pbase != NULL) {
        *pbase = allocation->address;
    }
    if (psize != NULL) {
        *psize = allocation->size;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetFlags(unsigned *pFlags, void *p)
{
    ENTER(NEEDS_CONTEXT);
    const allocation_t *allocation = memory_find((CUdeviceptr)p);
    REQUIRE_VALID(pFlags != NULL && allocation != NULL && is_host_memory(allocation));
    *pFlags = allocation->flags | CU_MEMHOSTALLOC_DEVICEMAP;
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned Flags)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE_VALID(Flags == 0 && !is_device_address((CUdeviceptr)p));
    return cuPointerGetAttribute(pdptr, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, (CUdeviceptr)p);
}

/* Managed memory never migrates here: hints are checked, and one is kept for each allocation. */
static CUresult find_managed(CUdeviceptr address, size_t size, allocation_t **allocation)
{
    *allocation = memory_find(address);
    REQUIRE_VALID(*allocation != NULL && (*allocation)->kind == MEMORY_MANAGED);
    REQUIRE_VALID(size > 0 && allocation_holds(*allocation, address, size));
    return CUDA_SUCCESS;
}

static CUresult check_processor(CUdevice device)
{
    return device == CU_DEVICE_CPU ? CUDA_SUCCESS : device_check(device);
}

static CUdevice processor_at(CUmemLocation location)
{
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : CU_DEVICE_CPU;
}

CUresult cuMemAdvise(CUdeviceptr devPtr, size_t count, CUmem_advise advice, CUdevice device)
{
    ENTER(NEEDS_CONTEXT);
    allocation_t *allocation;
    TRY(find_managed(devPtr, count, &allocation));
    if (advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION) {
        TRY(check_processor(device));
        allocation->preferred = device;
    } else if (advice == CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION) {
        allocation->preferred = CU_DEVICE_INVALID;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemAdvise_v2(CUdeviceptr devPtr, size_t count, CUmem_advise advice,
                        CUmemLocation location)
{
    return cuMemAdvise(devPtr, count, advice, processor_at(location));
}

CUresult cuMemPrefetchAsync(CUdeviceptr devPtr, size_t count, CUdevice dstDevice, CUstream hStream)
{
    ENTER_STREAM(NEEDS_CONTEXT, hStream);
    allocation_t *allocation;
    TRY(find_managed(devPtr, count, &allocation));
    TRY(check_processor(dstDevice));
    count_call();
    return CUDA_SUCCESS;
}

CUresult cuMemPrefetchAsync_v2(CUdeviceptr devPtr, size_t count, CUmemLocation location,
                               unsigned flags, CUstream hStream)
{
    REQUIRE_VALID(flags == 0);
    return cuMemPrefetchAsync(devPtr, count, processor_at(location), hStream);
}

CUresult cuMemRangeGetAttribute(void *data, size_t dataSize, CUmem_range_attribute attribute,
                                CUdeviceptr devPtr, size_t count)
{
    ENTER(NEEDS_INIT);
    allocation_t *allocation;
    TRY(find_managed(devPtr, count, &allocation));
    REQUIRE(attribute == CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION, CUDA_ERROR_NOT_SUPPORTED);
    REQUIRE_VALID(data != NULL && dataSize == sizeof(CUdevice));
    *(CUdevice *)data = allocation->preferred;
    return CUDA_SUCCESS;
}
