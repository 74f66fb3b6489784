/* Virtual memory management. */
#include "conformance.h"
#include "support.h"

#include <unistd.h>

enum {
    BYTES = 4096,
};

static CUdeviceptr new_usable_mappings(size_t granules)
{
    const CUdeviceptr address = new_mappings(granules);
    grant_access(address, granules, 0, READ_WRITE);
    return address;
}

static uint64_t attribute(CUdeviceptr address, CUpointer_attribute name)
{
    uint64_t value = 0;
    OK(cuPointerGetAttributes(1, &name, (void *[]){&value}, address));
    return value;
}

TEST(kernels_copies_and_fills_cross_from_one_mapping_to_the_next)
{
    const CUdeviceptr buffer = new_usable_mappings(3);
    const CUdeviceptr first_seam = buffer + granule_bytes() - BYTES / 2;
    const CUdeviceptr second_seam = first_seam + granule_bytes();
    OK(cuMemsetD8(first_seam, 1, BYTES));
    OK(launch_copy(load_kernel("combine_sum_u8"), second_seam, first_seam, BYTES, NULL));
    expect_device_bytes(second_seam, BYTES, 1);
    OK(cuMemcpy(first_seam, new_device_buffer(BYTES, 2), BYTES));
    expect_device_bytes(first_seam + BYTES / 2, BYTES / 2, 2);
    free_mappings(buffer, 3);
}

TEST(a_buffer_grows_into_an_adjacent_reservation)
{
    const size_t granule = granule_bytes();
    CUdeviceptr next;
    const CUdeviceptr buffer = new_usable_mappings(1);
    OK(cuMemAddressReserve(&next, granule, 0, buffer + granule, 0));
    map_new_granule(next);
    grant_access(next, 1, 0, READ_WRITE);
    const bool adjacent = next == buffer + granule; /* the address is only a hint */
    if (adjacent) {
        OK(cuMemsetD8(next - BYTES / 2, 3, BYTES));
        expect_device_bytes(next - BYTES / 2, BYTES, 3);
    }
    free_mappings(next, 1);
    free_mappings(buffer, 1);
    if (!adjacent) {
        skip();
    }
}

TEST(mapped_memory_has_no_context_and_outlives_one)
{
    CUcontext context = new_context(0);
    const CUdeviceptr buffer = new_usable_mappings(1);
    OK(cuMemsetD8(buffer, 4, BYTES));
    OK(cuCtxSynchronize());
    OK(cuCtxDestroy(context));

    expect_without_context(buffer + BYTES);
    EXPECT(CUDA_ERROR_NOT_SUPPORTED,
           cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, buffer));
    expect_device_bytes(buffer, BYTES, 4);
    free_mappings(buffer, 1);
}

TEST(one_range_query_tells_the_mapping_and_the_other_the_reservation)
{
    const size_t granule = granule_bytes();
    const CUdeviceptr buffer = new_usable_mappings(3);
    const CUdeviceptr second = buffer + granule;
    const CUdeviceptr third = second + granule;
    CUdeviceptr base;
    size_t size;
    OK(cuMemUnmap(third, granule));
    OK(cuMemGetAddressRange(&base, &size, second + 1));
    EXPECT(second, base);
    EXPECT(granule, size);
    EXPECT(second, attribute(second + 1, CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR));
    EXPECT(granule, attribute(second + 1, CU_POINTER_ATTRIBUTE_MAPPING_SIZE));
    for (CUdeviceptr address = second; address <= third; address += granule) {
        EXPECT(buffer, attribute(address, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR));
        EXPECT(3 * granule, attribute(address, CU_POINTER_ATTRIBUTE_RANGE_SIZE));
        EXPECT(address == second, attribute(address, CU_POINTER_ATTRIBUTE_MAPPED));
    }
    map_new_granule(third);
    free_mappings(buffer, 3);
}

TEST(a_retained_handle_maps_the_same_bytes_elsewhere)
{
    const CUdeviceptr buffer = new_usable_mappings(1);
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp properties;
    CUdeviceptr alias;
    OK(cuMemsetD8(buffer, 5, BYTES));
    OK(cuMemRetainAllocationHandle(&handle, (void *)(buffer + 1)));
    OK(cuMemGetAllocationPropertiesFromHandle(&properties, handle));
    EXPECT(CU_MEM_LOCATION_TYPE_DEVICE, properties.location.type);
    EXPECT(0, properties.location.id);
    free_mappings(buffer, 1);

    OK(cuMemAddressReserve(&alias, granule_bytes(), 0, 0, 0));
    OK(cuMemMap(alias, granule_bytes(), 0, handle, 0));
    OK(cuMemRelease(handle));
    grant_access(alias, 1, 0, READ_WRITE);
    expect_device_bytes(alias, BYTES, 5);
    free_mappings(alias, 1);
    EXPECT(CUDA_ERROR_INVALID_VALUE,
           cuMemRetainAllocationHandle(&handle, (void *)new_device_buffer(BYTES, 0)));
}

TEST(a_mapping_grants_a_peer_access)
{
    require_peers();
    const CUmemLocation peer = on_device(1);
    const CUdeviceptr remote = new_usable_mappings(1);
    unsigned long long flags;
    OK(cuMemsetD8(remote, 6, BYTES));
    OK(cuCtxSynchronize());
    CUcontext context = new_context(1);
    const CUdeviceptr copied = new_device_buffer(BYTES, 0);
    OK(cuMemGetAccess(&flags, &peer, remote));
    EXPECT(CU_MEM_ACCESS_FLAGS_PROT_NONE, flags);
    OK(cuMemcpyPeer(copied, context, remote, *state, BYTES));
    expect_device_bytes(copied, BYTES, 6);

    const CUdeviceptr loaded = new_device_buffer(BYTES, 0);
    grant_access(remote, 1, 1, READ_WRITE);
    EXPECT(READ_WRITE, attribute(remote, CU_POINTER_ATTRIBUTE_ACCESS_FLAGS));
    OK(launch_copy(load_kernel("combine_sum_u8"), loaded, remote, BYTES, NULL));
    expect_device_bytes(loaded, BYTES, 6);
    OK(cuCtxDestroy(context));
    free_mappings(remote, 1);
}

/* A system call returns an error where a load would crash. */
static bool cpu_can_read(CUdeviceptr address)
{
    int ends[2];
    OK(pipe(ends));
    const bool can_read = write(ends[1], (const void *)address, 1) == 1;
    OK(close(ends[0]));
    OK(close(ends[1]));
    return can_read;
}

TEST(host_pages_pass_for_host_memory_although_only_a_gpu_may_use_them)
{
    const CUdeviceptr buffer = new_host_mapping();
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp properties;
    unsigned long long flags;
    grant_access(buffer, 1, 0, READ_WRITE);
    EXPECT(CU_MEMORYTYPE_HOST, describe(buffer).type);
    assert_null(describe(buffer).context);
    OK(cuMemRetainAllocationHandle(&handle, (void *)(buffer + 1)));
    OK(cuMemGetAllocationPropertiesFromHandle(&properties, handle));
    OK(cuMemRelease(handle));
    EXPECT(ON_HOST.type, properties.location.type);
    OK(cuMemGetAccess(&flags, &properties.location, buffer + 1));
    EXPECT(CU_MEM_ACCESS_FLAGS_PROT_NONE, flags);
    assert_false(cpu_can_read(buffer));

    unsigned char *pinned = new_pinned_buffer(BYTES, 7);
    OK(cuMemcpyAsync(buffer, (CUdeviceptr)pinned, BYTES, NULL));
    OK(launch_copy(load_kernel("combine_sum_u8"), buffer + BYTES, buffer, BYTES, NULL));
    OK(cuCtxSynchronize());
    grant_host_access(buffer, READ_WRITE);
    OK(cuMemGetAccess(&flags, &properties.location, buffer + 1));
    EXPECT(READ_WRITE, flags);
    assert_true(cpu_can_read(buffer));
    expect_host_bytes((unsigned char *)buffer + BYTES, BYTES, 7);
    free_mappings(buffer, 1);
    assert_false(cpu_can_read(buffer));
}

#define REFUSED(call) assert_int_not_equal(call, CUDA_SUCCESS)

TEST(ranges_must_be_whole_reserved_and_vacant)
{
    const size_t granule = granule_bytes();
    const CUmemAllocationProp properties = physical_properties(0);
    const CUmemAccessDesc access = access_for(0, READ_WRITE);
    CUmemGenericAllocationHandle handle;
    CUdeviceptr range;
    REFUSED(cuMemCreate(&handle, granule + BYTES, &properties, 0));
    REFUSED(cuMemAddressReserve(&range, granule + 1, 0, 0, 0));
    REFUSED(cuMemAddressReserve(&range, granule, 3 * granule, 0, 0));
    OK(cuMemCreate(&handle, 2 * granule, &properties, 0));
    OK(cuMemAddressReserve(&range, 3 * granule, 8 * granule, 0, 0));
    EXPECT(0, range % (8 * granule));

    REFUSED(cuMemMap(range + BYTES, 2 * granule, 0, handle, 0));
    REFUSED(cuMemMap(range, 3 * granule, 0, handle, 0));
    REFUSED(cuMemMap(range + 2 * granule, 2 * granule, 0, handle, 0));
    OK(cuMemMap(range, 2 * granule, 0, handle, 0));
    REFUSED(cuMemMap(range + granule, 2 * granule, 0, handle, 0));
    REFUSED(cuMemSetAccess(range, 3 * granule, &access, 1));
    REFUSED(cuMemUnmap(range, granule));
    OK(cuMemUnmap(range, 2 * granule));
    REFUSED(cuMemAddressFree(range, granule));
    OK(cuMemAddressFree(range, 3 * granule));
    OK(cuMemRelease(handle));
}

int test_mappings(void)
{
    const struct CMUnitTest mappings[] = {
        IN_CONTEXT(kernels_copies_and_fills_cross_from_one_mapping_to_the_next),
        IN_CONTEXT(a_buffer_grows_into_an_adjacent_reservation),
        IN_CONTEXT(mapped_memory_has_no_context_and_outlives_one),
        IN_CONTEXT(one_range_query_tells_the_mapping_and_the_other_the_reservation),
        IN_CONTEXT(a_retained_handle_maps_the_same_bytes_elsewhere),
        IN_CONTEXT(a_mapping_grants_a_peer_access),
        IN_CONTEXT(host_pages_pass_for_host_memory_although_only_a_gpu_may_use_them),
        IN_CONTEXT(ranges_must_be_whole_reserved_and_vacant),
    };
    return cmocka_run_group_tests(mappings, NULL, NULL);
}
