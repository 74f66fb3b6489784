/* Pools, mappings and pointer attributes, for the device's tests. */
#include "support.h"

#include <dlfcn.h>

CUmemLocation on_device(CUdevice device)
{
    return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
}

CUmemAccessDesc access_for(CUdevice device, CUmemAccess_flags flags)
{
    return (CUmemAccessDesc){on_device(device), flags};
}

CUdeviceptr new_pool_buffer(size_t bytes, CUstream stream)
{
    CUdeviceptr buffer;
    OK(cuMemAllocAsync(&buffer, bytes, stream));
    return buffer;
}

CUmemoryPool new_pool(CUdevice device)
{
    CUmemoryPool pool;
    OK(cuMemPoolCreate(&pool, &(CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                .location = on_device(device)}));
    return pool;
}

CUmemAllocationProp physical_properties(CUdevice device)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = on_device(device)};
}

size_t granule_bytes(void)
{
    size_t bytes;
    const CUmemAllocationProp properties = physical_properties(0);
    OK(cuMemGetAllocationGranularity(&bytes, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    return bytes;
}

void map_new_granule(CUdeviceptr address)
{
    CUmemGenericAllocationHandle handle;
    const CUmemAllocationProp properties = physical_properties(0);
    OK(cuMemCreate(&handle, granule_bytes(), &properties, 0));
    OK(cuMemMap(address, granule_bytes(), 0, handle, 0));
    OK(cuMemRelease(handle));
}

CUdeviceptr new_mappings(size_t granules)
{
    CUdeviceptr address;
    OK(cuMemAddressReserve(&address, granules * granule_bytes(), 0, 0, 0));
    for (size_t i = 0; i < granules; i++) {
        map_new_granule(address + i * granule_bytes());
    }
    return address;
}

void grant_access(CUdeviceptr address, size_t granules, CUdevice device, CUmemAccess_flags flags)
{
    const CUmemAccessDesc access = access_for(device, flags);
    OK(cuMemSetAccess(address, granules * granule_bytes(), &access, 1));
}

CUdeviceptr new_host_mapping(void)
{
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location = ON_HOST};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    const CUresult result = cuMemCreate(&handle, granule_bytes(), &properties, 0);
    const bool is_software = dlsym(RTLD_DEFAULT, "gpuring_sim_counter") != NULL;
    if (result != CUDA_SUCCESS && !is_software) {
        skip();
    }
    OK(result);
    OK(cuMemAddressReserve(&address, granule_bytes(), 0, 0, 0));
    OK(cuMemMap(address, granule_bytes(), 0, handle, 0));
    OK(cuMemRelease(handle));
    return address;
}

void grant_host_access(CUdeviceptr address, CUmemAccess_flags flags)
{
    OK(cuMemSetAccess(address, granule_bytes(), &(CUmemAccessDesc){ON_HOST, flags}, 1));
}

void free_mappings(CUdeviceptr address, size_t granules)
{
    OK(cuCtxSynchronize());
    OK(cuMemUnmap(address, granules * granule_bytes()));
    OK(cuMemAddressFree(address, granules * granule_bytes()));
}

description_t describe(CUdeviceptr address)
{
    description_t d = {0};
    CUpointer_attribute asked[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,   CU_POINTER_ATTRIBUTE_CONTEXT,
        CU_POINTER_ATTRIBUTE_IS_MANAGED,    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_BUFFER_ID,     CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
        CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE};
    void *answers[] = {&d.type, &d.context,        &d.managed, &d.device,
                       &d.id,   &d.has_legacy_ipc, &d.pool};
    OK(cuPointerGetAttributes(COUNT_OF(asked), asked, answers, address));
    return d;
}

void expect_without_context(CUdeviceptr address)
{
    CUipcMemHandle handle;
    const description_t description = describe(address);
    EXPECT(CU_MEMORYTYPE_DEVICE, description.type);
    EXPECT(0, description.device);
    assert_null(description.context);
    assert_false(description.managed);
    assert_false(description.has_legacy_ipc);
    assert_int_not_equal(cuIpcGetMemHandle(&handle, address), CUDA_SUCCESS);
}
