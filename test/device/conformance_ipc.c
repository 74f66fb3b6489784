/* Stores into another process's memory, as gpuring makes them inside a node. One GPU is enough. */
#include "conformance.h"
#include "partner.h"

#include <string.h>

enum {
    BYTES = 1 << 16,
    ROUNDS = 8,
};

void open_twice(const char *unused)
{
    (void)unused;
    CUipcMemHandle handle;
    partner_join(&handle);
    new_context(0);
    const CUdeviceptr mapped = open_handle(handle);
    EXPECT(mapped, open_handle(handle));
    OK(cuIpcCloseMemHandle(mapped));
    OK(cuMemsetD8(mapped, 1, BYTES));
    OK(cuCtxSynchronize());
    OK(cuIpcCloseMemHandle(mapped));
    assert_int_not_equal(cuIpcCloseMemHandle(mapped), CUDA_SUCCESS);
}

TEST(a_handle_that_is_opened_twice_stays_mapped_until_closed_twice)
{
    const CUdeviceptr buffer = new_device_buffer(BYTES, 0);
    partner_finish(partner_start("open_twice", "", buffer));
    expect_device_bytes(buffer, BYTES, 1);
}

/* Stores each round's number, by "kernel" or by "copy". */
void write_rounds(const char *means)
{
    CUipcMemHandle handle;
    CUcontext primary;
    const partner_t owner = partner_join(&handle);
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cuCtxSetCurrent(primary));
    const CUdeviceptr mapped = open_handle(handle);
    CUfunction kernel = load_kernel("combine_sum_u8");
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event();
    for (int round = 1; round <= ROUNDS; round++) {
        const CUdeviceptr source = new_device_buffer(BYTES, round);
        if (strcmp(means, "kernel") == 0) {
            OK(launch_copy(kernel, mapped, source, BYTES, stream));
        } else {
            OK(cuMemcpyAsync(mapped, source, BYTES, stream));
        }
        OK(cuEventRecord(event, stream));
        OK(poll_event(event));
        partner_signal(owner);
        partner_await(owner);
    }
    OK(cuIpcCloseMemHandle(mapped));
}

/* From the second round on, the owner's caches could hold the last round's data. */
static void read_rounds(const char *means)
{
    CUfunction kernel = load_kernel("combine_sum_u8");
    const CUdeviceptr buffer = new_device_buffer(BYTES, 0);
    const partner_t writer = partner_start("write_rounds", means, buffer);
    for (int round = 1; round <= ROUNDS; round++) {
        partner_await(writer);
        expect_kernel_reads(kernel, buffer, BYTES, round);
        partner_signal(writer);
    }
    partner_finish(writer);
}

TEST(the_owner_sees_a_kernels_stores_after_its_event)
{
    read_rounds("kernel");
}

TEST(the_owner_sees_a_copys_stores_after_its_event)
{
    read_rounds("copy");
}

int test_ipc(void)
{
    const struct CMUnitTest ipc[] = {
        IN_CONTEXT(a_handle_that_is_opened_twice_stays_mapped_until_closed_twice),
        IN_CONTEXT(the_owner_sees_a_kernels_stores_after_its_event),
        IN_CONTEXT(the_owner_sees_a_copys_stores_after_its_event),
    };
    return cmocka_run_group_tests(ipc, NULL, NULL);
}
