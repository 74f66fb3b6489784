/* Allocations, what the driver tells about them, copies and fills. */
#include "conformance.h"
#include "support.h"

#include <string.h>

enum {
    BYTES = 4096,
};

TEST(device_memory_is_described_from_any_byte)
{
    const CUdeviceptr buffer = new_device_buffer(BYTES, 0);
    const description_t last = describe(buffer + BYTES - 1);
    EXPECT(0, buffer % 256);
    EXPECT(CU_MEMORYTYPE_DEVICE, last.type);
    EXPECT(0, last.device);
    assert_false(last.managed);
    assert_ptr_equal(last.context, *state);

    CUdeviceptr base;
    size_t size;
    OK(cuMemGetAddressRange(&base, &size, buffer + BYTES - 1));
    EXPECT(buffer, base);
    EXPECT(BYTES, size);
}

TEST(other_kinds_are_told_apart)
{
    CUdeviceptr managed;
    OK(cuMemAllocManaged(&managed, BYTES, CU_MEM_ATTACH_GLOBAL));
    EXPECT(CU_MEMORYTYPE_DEVICE, describe(managed).type);
    assert_true(describe(managed).managed);
    EXPECT(CU_MEMORYTYPE_HOST, describe((CUdeviceptr)new_pinned_buffer(BYTES, 0)).type);

    unsigned pageable;
    EXPECT(0, describe((CUdeviceptr)&pageable).type);
    assert_null(describe((CUdeviceptr)&pageable).context);
    EXPECT(
        CUDA_ERROR_INVALID_VALUE,
        cuPointerGetAttribute(&pageable, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)&pageable));
}

TEST(buffer_ids_are_not_reused)
{
    const CUdeviceptr first = new_device_buffer(BYTES, 0);
    const unsigned long long id = describe(first).id;
    OK(cuMemFree(first));
    assert_int_not_equal(describe(new_device_buffer(BYTES, 0)).id, id);
}

TEST(bad_allocations_and_frees_fail)
{
    CUdeviceptr buffer;
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemAlloc(&buffer, 0));
    EXPECT(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc(&buffer, (size_t)1 << 42));
    buffer = new_device_buffer(BYTES, 0);
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemFree(buffer + 256));
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemFreeHost(&buffer));
    OK(cuMemFree(buffer));
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemFree(buffer));
}

TEST(registered_memory_is_pinned_once)
{
    static _Alignas(BYTES) unsigned char buffer[BYTES];
    CUdeviceptr mapped;
    OK(cuMemHostRegister(buffer, BYTES, CU_MEMHOSTREGISTER_DEVICEMAP));
    EXPECT(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, cuMemHostRegister(buffer + 64, 64, 0));
    OK(cuMemHostGetDevicePointer(&mapped, buffer, 0));
    OK(launch_copy(load_kernel("combine_sum_u8"), mapped, new_device_buffer(BYTES, 3), BYTES,
                   NULL));
    OK(cuCtxSynchronize());
    expect_host_bytes(buffer, BYTES, 3);
    OK(cuMemHostUnregister(buffer));
    EXPECT(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, cuMemHostUnregister(buffer));
}

TEST(copies_go_between_all_kinds)
{
    unsigned char pageable[2][BYTES];
    CUdeviceptr buffers[2][4];
    for (int side = 0; side < 2; side++) {
        buffers[side][0] = (CUdeviceptr)pageable[side];
        buffers[side][1] = (CUdeviceptr)new_pinned_buffer(BYTES, 0);
        buffers[side][2] = new_device_buffer(BYTES, 0);
        OK(cuMemAllocManaged(&buffers[side][3], BYTES, CU_MEM_ATTACH_GLOBAL));
    }
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    for (unsigned char pair = 0; pair < 16; pair++) {
        unsigned char sent[BYTES];
        unsigned char received[BYTES];
        const CUdeviceptr from = buffers[0][pair / 4];
        const CUdeviceptr to = buffers[1][pair % 4];
        OK(cuMemcpyAsync(from, (CUdeviceptr)memset(sent, pair + 1, BYTES), BYTES, stream));
        OK(cuMemcpyAsync(to, from, BYTES, stream));
        OK(cuMemcpyAsync((CUdeviceptr)received, to, BYTES, stream));
        OK(cuStreamSynchronize(stream));
        expect_host_bytes(received, BYTES, pair + 1);
    }
}

TEST(copies_cross_devices_without_peer_access)
{
    require_two_devices();
    const CUdeviceptr remote = new_device_buffer(BYTES, 5);
    CUcontext context = new_context(1);
    const CUdeviceptr local = new_device_buffer(BYTES, 0);
    EXPECT(1, describe(local).device);
    OK(cuMemcpyAsync(local, remote, BYTES, NULL));
    expect_device_bytes(local, BYTES, 5);
    OK(cuCtxDestroy(context));
}

TEST(a_pageable_source_may_be_reused_at_once)
{
    for (size_t bytes = BYTES; bytes <= (size_t)BYTES * BYTES; bytes *= BYTES) {
        unsigned char *source = test_malloc(bytes);
        const CUdeviceptr buffer = new_device_buffer(bytes, 0);
        OK(cuMemcpyHtoDAsync(buffer, memset(source, 1, bytes), bytes, NULL));
        memset(source, 2, bytes);
        expect_device_bytes(buffer, bytes, 1);
        test_free(source);
    }
}

TEST(rectangles_are_filled_and_copied)
{
    CUdeviceptr buffer;
    size_t pitch;
    OK(cuMemAllocPitch(&buffer, &pitch, 8, 3, 4));
    OK(cuMemsetD32(buffer, 0x00020001, 3 * pitch / 4));
    OK(cuMemsetD2D16(buffer + pitch + 2, pitch, 0x0709, 2, 2));
    uint16_t rows[3][4];
    OK(cuMemcpy2D(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                   .srcDevice = buffer,
                                   .srcPitch = pitch,
                                   .dstMemoryType = CU_MEMORYTYPE_HOST,
                                   .dstHost = rows,
                                   .dstPitch = sizeof *rows,
                                   .WidthInBytes = sizeof *rows,
                                   .Height = 3}));
    const uint16_t expected[3][4] = {{1, 2, 1, 2}, {1, 0x709, 0x709, 2}, {1, 0x709, 0x709, 2}};
    assert_memory_equal(rows, expected, sizeof rows);
}

TEST(overruns_and_misaligned_fills_fail)
{
    const CUdeviceptr buffer = new_device_buffer(BYTES, 0);
    unsigned char host[BYTES];
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemcpyDtoH(host, buffer + 1, BYTES));
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemsetD8(buffer, 0, BYTES + 1));
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemsetD32(buffer + 2, 0, 1));
    OK(cuCtxSynchronize());
}

int test_memory(void)
{
    const struct CMUnitTest memory[] = {
        IN_CONTEXT(device_memory_is_described_from_any_byte),
        IN_CONTEXT(other_kinds_are_told_apart),
        IN_CONTEXT(buffer_ids_are_not_reused),
        IN_CONTEXT(bad_allocations_and_frees_fail),
        IN_CONTEXT(registered_memory_is_pinned_once),
        IN_CONTEXT(copies_go_between_all_kinds),
        IN_CONTEXT(copies_cross_devices_without_peer_access),
        IN_CONTEXT(a_pageable_source_may_be_reused_at_once),
        IN_CONTEXT(rectangles_are_filled_and_copied),
        IN_CONTEXT(overruns_and_misaligned_fills_fail),
    };
    return cmocka_run_group_tests(memory, NULL, NULL);
}
