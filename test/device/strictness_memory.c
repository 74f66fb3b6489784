/* Misuse of pools and mappings, much of which hardware lets pass by luck. */
#include "strictness.h"
#include "support.h"

#include <string.h>

enum {
    BYTES = 4096,
};

static void store_by_kernel(CUdeviceptr buffer)
{
    OK(launch_copy(load_kernel("combine_sum_u8"), buffer, (CUdeviceptr)new_pinned_buffer(BYTES, 0),
                   BYTES, NULL));
}

/* The legacy stream does not wait for its allocation. */
static CUdeviceptr new_unordered_buffer(void)
{
    return new_pool_buffer(BYTES, new_stream(CU_STREAM_NON_BLOCKING));
}

/* Two mappings, and the address of a buffer across their seam. */
static CUdeviceptr new_seam(CUmemAccess_flags first, CUmemAccess_flags second)
{
    const CUdeviceptr seam = new_mappings(2) + granule_bytes();
    grant_access(seam - granule_bytes(), 1, 0, first);
    grant_access(seam, 1, 0, second);
    return seam - BYTES / 2;
}

static void launch_before_the_allocation(void)
{
    store_by_kernel(new_unordered_buffer());
}

static void fill_before_the_allocation(void)
{
    OK(cuMemsetD8Async(new_unordered_buffer(), 0, BYTES, NULL));
}

static void free_before_the_allocation(void)
{
    OK(cuMemFreeAsync(new_unordered_buffer(), NULL));
}

static void launch_after_the_free(void)
{
    const CUdeviceptr buffer = new_pool_buffer(BYTES, NULL);
    OK(cuMemFreeAsync(buffer, NULL));
    store_by_kernel(buffer);
}

static void reuse_an_address_under_a_fill(void)
{
    const CUdeviceptr buffer = new_pool_buffer(BYTES, NULL);
    CUdeviceptr successor;
    OK(cuMemsetD8Async(buffer, 0, BYTES, NULL));
    OK(cuMemFree(buffer));
    OK(cuMemAlloc(&successor, BYTES));
    EXPECT(buffer, successor);
}

static void take_peer_access_for_pool_access(void)
{
    CUcontext owner = new_context(0);
    const CUdeviceptr buffer = new_pool_buffer(BYTES, NULL);
    OK(cuCtxSynchronize());
    new_context(1);
    OK(cuCtxEnablePeerAccess(owner, 0));
    store_by_kernel(buffer);
}

static void launch_without_access(void)
{
    store_by_kernel(new_mappings(1));
}

static void store_across_into_read_only_memory(void)
{
    store_by_kernel(new_seam(READ_WRITE, READ_ONLY));
}

static void unmap_under_a_fill(void)
{
    const CUdeviceptr buffer = new_seam(READ_WRITE, READ_WRITE);
    OK(cuMemsetD8Async(buffer, 0, BYTES, NULL));
    OK(cuMemUnmap(buffer + BYTES / 2, granule_bytes()));
}

static const struct {
    void (*commit)(void);
    const char *complaint;
} mistakes[] = {
    {launch_before_the_allocation, "has not yet allocated"},
    {fill_before_the_allocation, "has not yet allocated"},
    {free_before_the_allocation, "has not yet allocated"},
    {launch_after_the_free, "outside every device allocation"},
    {reuse_an_address_under_a_fill, "has been freed"},
    {take_peer_access_for_pool_access, "grants this device no access"},
    {launch_without_access, "grants this device no access"},
    {store_across_into_read_only_memory, "read-only"},
    {unmap_under_a_fill, "part of it has been unmapped"},
};

void misuse(const char *letter)
{
    new_context(0);
    mistakes[*letter - 'a'].commit();
    EXPECT(CUDA_ERROR_ILLEGAL_ADDRESS, cuStreamSynchronize(CU_STREAM_LEGACY));
}

TEST(each_mistake_faults_and_is_named)
{
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        const char letter[] = {(char)('a' + i), '\0'};
        EXPECT_ROLE("misuse", letter, "CUDA_VISIBLE_DEVICES=0,1", "GPURING_SIM_DEVICES=2");
        EXPECT_OUTPUT(mistakes[i].complaint);
    }
}

TEST(a_copy_needs_access_to_every_mapping)
{
    const CUdeviceptr local = new_device_buffer(BYTES, 0);
    const CUdeviceptr readable = new_seam(READ_WRITE, READ_ONLY);
    OK(cuMemcpy(local, readable, BYTES));
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemcpy(readable, local, BYTES));
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemsetD8(readable, 0, BYTES));
    const CUdeviceptr closed = new_seam(READ_WRITE, CU_MEM_ACCESS_FLAGS_PROT_NONE);
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemcpy(local, closed, BYTES));
    OK(cuCtxSynchronize());
}

TEST(another_device_copies_pool_memory_only_as_a_peer_copy)
{
    require_two_devices();
    const CUdeviceptr remote = new_pool_buffer(BYTES, NULL);
    OK(cuMemsetD8(remote, 1, BYTES));
    OK(cuCtxSynchronize());
    CUcontext context = new_context(1);
    const CUdeviceptr local = new_device_buffer(BYTES, 0);
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemcpyAsync(local, remote, BYTES, NULL));
    OK(cuMemcpyPeerAsync(local, context, remote, *state, BYTES, NULL));
    expect_device_bytes(local, BYTES, 1);
    OK(cuCtxDestroy(context));
    OK(cuMemFree(remote));
}

TEST(a_queued_free_hides_memory_from_new_calls)
{
    const CUdeviceptr buffer = new_pool_buffer(BYTES, NULL);
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemFreeAsync(buffer + 1, NULL));
    OK(cuMemFreeAsync(buffer, NULL));
    EXPECT(0, describe(buffer).type);
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemsetD8(buffer, 0, BYTES));
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemFreeAsync(buffer, NULL));
    OK(cuCtxSynchronize());
}

static size_t available_bytes(void)
{
    size_t bytes;
    OK(cuMemGetInfo(&bytes, NULL));
    return bytes;
}

TEST(physical_memory_lasts_exactly_as_long_as_its_handles_and_mappings)
{
    const size_t before = available_bytes();
    const CUdeviceptr buffer = new_mappings(1);
    CUmemGenericAllocationHandle handle;
    OK(cuMemRetainAllocationHandle(&handle, (void *)buffer));
    OK(cuMemRelease(handle));
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemRelease(handle));
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemFree(buffer));
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemAddressFree(buffer, granule_bytes()));
    EXPECT(before - granule_bytes(), available_bytes());
    free_mappings(buffer, 1);
    EXPECT(before, available_bytes());
}

TEST(a_free_that_is_queued_behind_a_fault_still_returns_its_memory)
{
    const size_t before = available_bytes();
    CUcontext spoilt = new_context(0);
    const CUdeviceptr buffer = new_pool_buffer(BYTES - 1, NULL);
    store_by_kernel(buffer);
    OK(cuMemFreeAsync(buffer, NULL));
    EXPECT(CUDA_ERROR_ILLEGAL_ADDRESS, cuCtxSynchronize());
    OK(cuCtxDestroy(spoilt));
    EXPECT(before, available_bytes());
}

int test_memory(void)
{
    const struct CMUnitTest memory[] = {
        cmocka_unit_test(each_mistake_faults_and_is_named),
        IN_CONTEXT(a_copy_needs_access_to_every_mapping),
        IN_CONTEXT(another_device_copies_pool_memory_only_as_a_peer_copy),
        IN_CONTEXT(a_queued_free_hides_memory_from_new_calls),
        IN_CONTEXT(physical_memory_lasts_exactly_as_long_as_its_handles_and_mappings),
        IN_CONTEXT(a_free_that_is_queued_behind_a_fault_still_returns_its_memory),
    };
    return cmocka_run_group_tests(memory, NULL, NULL);
}
