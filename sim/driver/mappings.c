/* Virtual memory management: physical memory, and its mappings into reserved addresses. */
#include "driver/access.h"
#include "driver/call.h"
#include "driver/reservations.h"

/* It lives while it has references or mappings. */
typedef struct physical {
    object_t object;
    CUmemAllocationProp properties;
    extent_t extent;
    char *bytes;
    size_t references;
    size_t mappings;
} physical_t;

static CUresult physical_find(CUmemGenericAllocationHandle handle, physical_t **physical)
{
    *physical = object_find(OBJECT_PHYSICAL, (void *)handle);
    REQUIRE_VALID(*physical != NULL && (*physical)->references > 0);
    return CUDA_SUCCESS;
}

static void drop_if_unused(physical_t *physical)
{
    if (physical->references == 0 && physical->mappings == 0) {
        memory_give_back(location_processor(&physical->properties.location), &physical->extent,
                         physical->bytes);
        object_destroy(&physical->object);
        count_call();
    }
}

static CUresult check_request(const void *answer, const CUmemAllocationProp *properties)
{
    REQUIRE_VALID(answer != NULL && properties != NULL);
    return properties_check(properties->type, properties->requestedHandleTypes,
                            &properties->location);
}

static bool is_granular(size_t size)
{
    return size > 0 && size % GRANULE_BYTES == 0;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                       CUmemAllocationGranularity_flags option)
{
    ENTER(NEEDS_INIT);
    TRY(check_request(granularity, prop));
    REQUIRE_VALID(option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    *granularity = GRANULE_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags)
{
    ENTER(NEEDS_INIT);
    TRY(check_request(handle, prop));
    REQUIRE_VALID(is_granular(size) && flags == 0);
    physical_t *physical = object_create(OBJECT_PHYSICAL, sizeof *physical, NULL);
    REQUIRE(physical != NULL, CUDA_ERROR_OUT_OF_MEMORY);
    physical->bytes = memory_take(location_processor(&prop->location), size, &physical->extent);
    if (physical->bytes == NULL) {
        object_destroy(&physical->object);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    /* The allocation flags are hints, and the device follows none. */
    physical->properties = (CUmemAllocationProp){.type = prop->type, .location = prop->location};
    physical->references = 1;
    *handle = (CUmemGenericAllocationHandle)physical->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    ENTER(NEEDS_INIT);
    physical_t *physical;
    TRY(physical_find(handle, &physical));
    physical->references--;
    drop_if_unused(physical);
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *prop,
                                                CUmemGenericAllocationHandle handle)
{
    ENTER(NEEDS_INIT);
    physical_t *physical;
    REQUIRE_VALID(prop != NULL);
    TRY(physical_find(handle, &physical));
    *prop = physical->properties;
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    ENTER(NEEDS_INIT);
    physical_t *physical;
    TRY(physical_find(handle, &physical));
    REQUIRE_VALID(is_granular(ptr) && is_granular(size) && flags == 0);
    REQUIRE_VALID(offset == 0 && size <= physical->extent.size);
    const allocation_t *reservation = reservation_find(ptr);
    REQUIRE_VALID(reservation != NULL && allocation_holds(reservation, ptr, size));
    REQUIRE_VALID(!memory_overlaps(ptr, size));
    const allocation_t model = {.kind = MEMORY_MAPPED,
                                .device = location_processor(&physical->properties.location),
                                .address = ptr,
                                .size = size,
                                .extent = physical->extent,
                                .physical = physical};
    allocation_t *mapping;
    TRY(memory_create(model, &mapping));
    physical->mappings++;
    return CUDA_SUCCESS;
}

static CUresult mapping_find(CUdeviceptr address, allocation_t **mapping)
{
    *mapping = memory_find(address);
    REQUIRE_VALID(*mapping != NULL && (*mapping)->kind == MEMORY_MAPPED);
    return CUDA_SUCCESS;
}

/* Finds the first mapping of a range that must consist of whole ones. */
static CUresult mappings_find(CUdeviceptr address, size_t size, allocation_t **first)
{
    TRY(mapping_find(address, first));
    const allocation_t *last = *first;
    while (last != NULL && !allocation_holds(last, address, size)) {
        last = memory_next_mapping(last);
    }
    REQUIRE_VALID((*first)->address == address && last != NULL &&
                  allocation_end(last) == address + size);
    return CUDA_SUCCESS;
}

/* Unlike cuMemFree, this does not wait for queued work. */
CUresult cuMemUnmap(CUdeviceptr ptr, size_t size)
{
    ENTER(NEEDS_INIT);
    allocation_t *mapping;
    TRY(mappings_find(ptr, size, &mapping));
    while (mapping != NULL && mapping->address < ptr + size) {
        allocation_t *next = memory_next_mapping(mapping);
        physical_t *physical = mapping->physical;
        memory_release_now(mapping);
        physical->mappings--;
        drop_if_unused(physical);
        mapping = next;
    }
    count_call();
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count)
{
    ENTER(NEEDS_INIT);
    allocation_t *mapping;
    TRY(mappings_find(ptr, size, &mapping));
    for (; mapping != NULL && mapping->address < ptr + size;
         mapping = memory_next_mapping(mapping)) {
        TRY(grants_update(&mapping->grants, mapping->device, desc, count));
        if (mapping->device == THE_HOST) {
            TRY(memory_show_to_host(mapping));
        }
    }
    return CUDA_SUCCESS;
}

CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location, CUdeviceptr ptr)
{
    ENTER(NEEDS_INIT);
    allocation_t *mapping;
    REQUIRE_VALID(flags != NULL);
    TRY(location_check(location));
    TRY(mapping_find(ptr, &mapping));
    *flags = grants_of(mapping->grants, location_processor(location));
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *addr)
{
    ENTER(NEEDS_INIT);
    allocation_t *mapping;
    REQUIRE_VALID(handle != NULL);
    TRY(mapping_find((CUdeviceptr)addr, &mapping));
    mapping->physical->references++;
    *handle = (CUmemGenericAllocationHandle)mapping->physical->object.handle;
    return CUDA_SUCCESS;
}
