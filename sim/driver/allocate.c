/* The calls that allocate, register and free memory. */
#include "common/machine.h"
#include "driver/call.h"
#include "driver/contexts.h"
#include "driver/pools.h"

enum {
    PITCH_ALIGNMENT = 512,
};

static CUresult allocate(allocation_t model, CUdeviceptr *address)
{
    allocation_t *allocation;
    REQUIRE_VALID(address != NULL && model.size > 0);
    TRY(memory_create(model, &allocation));
    *address = allocation->address;
    return CUDA_SUCCESS;
}

static bool starts_allocation(CUdeviceptr address, memory_kind_t kind)
{
    const allocation_t *allocation = memory_find(address);
    return allocation != NULL && allocation->address == address && allocation->kind == kind;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    ENTER(NEEDS_CONTEXT);
    return allocate(
        (allocation_t){.kind = MEMORY_DEVICE, .context = call.context, .size = bytesize}, dptr);
}

CUresult cuMemAllocPitch(CUdeviceptr *dptr, size_t *pPitch, size_t WidthInBytes, size_t Height,
                         unsigned ElementSizeBytes)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE_VALID(pPitch != NULL && WidthInBytes <= INT32_MAX && Height <= INT32_MAX);
    REQUIRE_VALID(ElementSizeBytes == 4 || ElementSizeBytes == 8 || ElementSizeBytes == 16);
    *pPitch = (WidthInBytes + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
    return cuMemAlloc(dptr, *pPitch * Height);
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE_VALID(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    const allocation_t model = {.kind = MEMORY_MANAGED,
                                .context = call.context,
                                .size = bytesize,
                                .sync_memops = true,
                                .preferred = CU_DEVICE_INVALID};
    return allocate(model, dptr);
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    ENTER(NEEDS_INIT);
    if (dptr == 0) {
        return CUDA_SUCCESS;
    }
    if (starts_allocation(dptr, MEMORY_POOLED)) { /* CUDA promises not to wait for these */
        allocation_t *allocation = memory_find(dptr);
        pool_begin_free(allocation);
        pool_finish_free(allocation);
        return CUDA_SUCCESS;
    }
    REQUIRE_VALID(starts_allocation(dptr, MEMORY_DEVICE) ||
                  starts_allocation(dptr, MEMORY_MANAGED));
    return memory_release(dptr);
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
    ENTER(NEEDS_CONTEXT);
    if (free != NULL) {
        *free = BOARD_MEMORY_BYTES - memory_used(call.context->device);
    }
    if (total != NULL) {
        *total = BOARD_MEMORY_BYTES;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags)
{
    ENTER(NEEDS_CONTEXT);
    const unsigned known =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    REQUIRE_VALID(pp != NULL && (Flags & ~known) == 0);
    CUdeviceptr address = 0;
    if (bytesize > 0) {
        const allocation_t model = {
            .kind = MEMORY_PINNED, .context = call.context, .size = bytesize, .flags = Flags};
        TRY(allocate(model, &address));
    }
    *pp = (void *)address;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void **pp, size_t bytesize)
{
    ENTER(NEEDS_CONTEXT);
    return cuMemHostAlloc(pp, bytesize, 0);
}

CUresult cuMemFreeHost(void *p)
{
    ENTER(NEEDS_INIT);
    if (p == NULL) {
        return CUDA_SUCCESS;
    }
    REQUIRE_VALID(starts_allocation((CUdeviceptr)p, MEMORY_PINNED));
    return memory_release((CUdeviceptr)p);
}

CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned Flags)
{
    ENTER(NEEDS_CONTEXT);
    CUdeviceptr address = (CUdeviceptr)p;
    const unsigned unsupported = CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY;
    REQUIRE((Flags & unsupported) == 0, CUDA_ERROR_NOT_SUPPORTED);
    REQUIRE_VALID((Flags & ~(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP)) == 0);
    REQUIRE_VALID(address != 0 && address + bytesize > address && !is_device_address(address));
    REQUIRE(!memory_overlaps(address, bytesize), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    const allocation_t model = {.kind = MEMORY_REGISTERED,
                                .context = call.context,
                                .address = address,
                                .size = bytesize,
                                .flags = Flags};
    return allocate(model, &address);
}

CUresult cuMemHostUnregister(void *p)
{
    ENTER(NEEDS_INIT);
    REQUIRE(starts_allocation((CUdeviceptr)p, MEMORY_REGISTERED),
            CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    return memory_release((CUdeviceptr)p);
}
