/* Stream-ordered allocation, and its pools. */
#include "conformance.h"
#include "support.h"

enum {
    BYTES = 4096,
};

static CUmemoryPool default_pool(void)
{
    CUmemoryPool pool;
    OK(cuDeviceGetDefaultMemPool(&pool, 0));
    return pool;
}

static cuuint64_t attribute(CUmemoryPool pool, CUmemPool_attribute name)
{
    cuuint64_t value = 0;
    OK(cuMemPoolGetAttribute(pool, name, &value));
    return value;
}

TEST(pool_memory_is_allocated_used_and_freed_in_stream_order)
{
    CUstream producer = new_stream(CU_STREAM_NON_BLOCKING);
    CUstream consumer = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent filled = new_event();
    const CUdeviceptr result = new_device_buffer(BYTES, 0);
    const CUdeviceptr buffer = new_pool_buffer(BYTES, producer);
    OK(cuMemsetD8Async(buffer, 4, BYTES, producer));
    OK(cuEventRecord(filled, producer));
    OK(cuStreamWaitEvent(consumer, filled, 0));
    OK(launch_copy(load_kernel("combine_sum_u8"), result, buffer, BYTES, consumer));
    OK(cuMemFreeAsync(buffer, consumer));
    OK(cuStreamSynchronize(consumer));
    expect_device_bytes(result, BYTES, 4);
}

TEST(pool_memory_has_no_context_and_outlives_one)
{
    CUcontext context = new_context(0);
    const CUdeviceptr buffer = new_pool_buffer(BYTES, NULL);
    OK(cuMemsetD8Async(buffer, 5, BYTES, NULL));
    OK(cuCtxSynchronize());
    OK(cuCtxDestroy(context));

    expect_without_context(buffer + BYTES - 1);
    assert_ptr_equal(describe(buffer).pool, default_pool());
    assert_null(describe(new_device_buffer(BYTES, 0)).pool);
    expect_device_bytes(buffer, BYTES, 5);
    OK(cuMemFree(buffer));
}

TEST(a_stream_also_frees_ordinary_device_memory)
{
    const CUdeviceptr buffer = new_device_buffer(BYTES, 0);
    OK(cuMemFreeAsync(buffer, NULL));
    OK(cuCtxSynchronize());
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemFree(buffer));
}

TEST(a_destroyed_pool_keeps_its_memory_but_is_no_longer_current)
{
    CUmemoryPool pool = new_pool(0);
    OK(cuDeviceSetMemPool(0, pool));
    const CUdeviceptr buffer = new_pool_buffer(BYTES, NULL);
    assert_ptr_equal(describe(buffer).pool, pool);
    OK(cuMemPoolDestroy(pool));
    OK(cuDeviceGetMemPool(&pool, 0));
    assert_ptr_equal(pool, default_pool());
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemPoolDestroy(pool));

    OK(cuMemsetD8Async(buffer, 6, BYTES, NULL));
    expect_device_bytes(buffer, BYTES, 6);
    OK(cuMemFreeAsync(buffer, NULL));
    OK(cuCtxSynchronize());
}

TEST(a_pool_tells_its_use)
{
    CUdeviceptr buffer;
    CUmemoryPool pool = new_pool(0);
    EXPECT(1, attribute(pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC));
    EXPECT(0, attribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD));
    OK(cuMemAllocFromPoolAsync(&buffer, BYTES, pool, NULL));
    EXPECT(BYTES, attribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT));
    assert_true(attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) >= BYTES);
    OK(cuMemFreeAsync(buffer, NULL));
    OK(cuCtxSynchronize());
    OK(cuMemPoolTrimTo(pool, 0));
    EXPECT(0, attribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT));
    EXPECT(0, attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT));

    const CUmemPool_attribute high = CU_MEMPOOL_ATTR_USED_MEM_HIGH;
    EXPECT(BYTES, attribute(pool, high));
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemPoolSetAttribute(pool, high, &(cuuint64_t){1}));
    OK(cuMemPoolSetAttribute(pool, high, &(cuuint64_t){0}));
    EXPECT(0, attribute(pool, high));
    OK(cuMemPoolDestroy(pool));
}

TEST(a_queued_free_makes_room_for_its_streams_next_allocation)
{
    size_t available;
    size_t total;
    CUdeviceptr buffer;
    OK(cuMemGetInfo(&available, &total));
    for (int round = 0; round < 20; round++) {
        OK(cuMemFreeAsync(new_pool_buffer(available / 8, NULL), NULL));
    }
    EXPECT(CUDA_ERROR_OUT_OF_MEMORY, cuMemAllocAsync(&buffer, 2 * total, NULL));
    OK(cuCtxSynchronize());
}

TEST(a_pool_grants_a_peer_access_to_what_it_has_allocated)
{
    require_peers();
    CUmemoryPool pool = new_pool(0);
    CUmemAccessDesc access = access_for(1, READ_WRITE);
    CUmemAccess_flags flags;
    CUdeviceptr remote;
    OK(cuMemAllocFromPoolAsync(&remote, BYTES, pool, NULL));
    OK(cuMemsetD8Async(remote, 7, BYTES, NULL));
    OK(cuCtxSynchronize());
    OK(cuMemPoolGetAccess(&flags, pool, &access.location));
    EXPECT(CU_MEM_ACCESS_FLAGS_PROT_NONE, flags);
    OK(cuMemPoolSetAccess(pool, &access, 1));

    CUcontext context = new_context(1);
    const CUdeviceptr local = new_device_buffer(BYTES, 0);
    OK(launch_copy(load_kernel("combine_sum_u8"), local, remote, BYTES, NULL));
    expect_device_bytes(local, BYTES, 7);
    OK(cuCtxDestroy(context));
    OK(cuMemFree(remote));

    access = access_for(0, CU_MEM_ACCESS_FLAGS_PROT_NONE);
    EXPECT(CUDA_ERROR_INVALID_DEVICE, cuMemPoolSetAccess(pool, &access, 1));
    OK(cuMemPoolDestroy(pool));
}

int test_pools(void)
{
    const struct CMUnitTest pools[] = {
        IN_CONTEXT(pool_memory_is_allocated_used_and_freed_in_stream_order),
        IN_CONTEXT(pool_memory_has_no_context_and_outlives_one),
        IN_CONTEXT(a_stream_also_frees_ordinary_device_memory),
        IN_CONTEXT(a_destroyed_pool_keeps_its_memory_but_is_no_longer_current),
        IN_CONTEXT(a_pool_tells_its_use),
        IN_CONTEXT(a_queued_free_makes_room_for_its_streams_next_allocation),
        IN_CONTEXT(a_pool_grants_a_peer_access_to_what_it_has_allocated),
    };
    return cmocka_run_group_tests(pools, NULL, NULL);
}
