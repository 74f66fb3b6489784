/* When stores reach another process, and how traffic between devices is counted. */
#include "gpuring_sim.h"
#include "partner.h"
#include "strictness.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BYTES = 4096,
    POLLS = 20, /* more than a stream ever refuses */
    PATIENCE_MILLISECONDS = 20000,
};

/* How the writer's host learns that its stores have finished. */
static const char *const ways[] = {"query", "synchronize", "host function", "free"};

static atomic_bool gate_is_open;
static atomic_bool was_called;

static void await_flag(void *flag)
{
    for (int waited = 0; !*(atomic_bool *)flag && waited < PATIENCE_MILLISECONDS; waited++) {
        usleep(1000);
    }
}

static void raise_flag(void *flag)
{
    *(atomic_bool *)flag = true;
}

static void let_owner_look(partner_t owner)
{
    partner_signal(owner);
    partner_await(owner);
}

/* Polls an event that follows both `stream` and a host function that does not end meanwhile. */
static void poll_in_vain(CUstream stream, bool with_host_function)
{
    CUstream gated = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event();
    OK(cuLaunchHostFunc(gated, await_flag, &gate_is_open));
    OK(cuEventRecord(event, gated));
    OK(cuStreamWaitEvent(stream, event, 0));
    if (with_host_function) {
        OK(cuLaunchHostFunc(stream, raise_flag, &was_called));
    }
    OK(cuEventRecord(event, stream));
    for (int i = 0; i < POLLS; i++) {
        EXPECT(CUDA_ERROR_NOT_READY, cuEventQuery(event));
    }
}

/* Stores ones by a kernel, and copies these on. The owner looks twice too early, then in time. */
void write_late(const char *way)
{
    CUipcMemHandle handle;
    const partner_t owner = partner_join(&handle);
    new_context(0);
    const CUdeviceptr mapped = open_handle(handle);
    const CUdeviceptr source = new_device_buffer(BYTES, 1);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event();
    OK(launch_copy(load_kernel("combine_sum_u8"), mapped, source, BYTES, stream));
    OK(cuMemcpyAsync(mapped + BYTES, mapped, BYTES, stream));
    OK(cuEventRecord(event, stream));
    let_owner_look(owner);

    poll_in_vain(stream, strcmp(way, "host function") == 0);
    new_device_buffer(BYTES, 0); /* which waits for other work */
    let_owner_look(owner);

    if (strcmp(way, "query") == 0) {
        OK(poll_event(event));
    } else if (strcmp(way, "synchronize") == 0) {
        OK(cuEventSynchronize(event));
    } else if (strcmp(way, "free") == 0) {
        raise_flag(&gate_is_open);
        OK(cuMemFree(source));
    } else {
        raise_flag(&gate_is_open);
        await_flag(&was_called);
    }
    let_owner_look(owner);
}

TEST(a_signal_before_the_wait_finds_the_old_data)
{
    CUfunction kernel = load_kernel("combine_sum_u8");
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        const CUdeviceptr buffer = new_device_buffer((size_t)2 * BYTES, 0);
        const partner_t writer = partner_start("write_late", ways[i], buffer);
        for (int look = 0; look < 3; look++) {
            partner_await(writer);
            expect_kernel_reads(kernel, buffer, (size_t)2 * BYTES, look == 2);
            partner_signal(writer);
        }
        partner_finish(writer);
    }
}

/* Whether the counters of traffic are these, in the order of their names. */
static void expect_traffic(const uint64_t *expected)
{
    const char *names[] = {"local_read_bytes", "local_written_bytes", "peer_read_bytes",
                           "peer_written_bytes", "peer_narrow_bytes"};
    OK(cuCtxSynchronize());
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        EXPECT(expected[i], gpuring_sim_counter(names[i]));
    }
}

static void count_traffic_with(CUdeviceptr peer)
{
    CUdeviceptr managed;
    OK(cuMemAllocManaged(&managed, BYTES, CU_MEM_ATTACH_GLOBAL));
    const CUdeviceptr local = new_device_buffer(BYTES, 1);
    const CUdeviceptr pinned = (CUdeviceptr)new_pinned_buffer(BYTES, 1);
    CUfunction kernel = load_kernel("combine_sum_u8");
    OK(launch_copy(kernel, peer, local, BYTES, NULL));
    expect_traffic((uint64_t[]){BYTES, 0, 0, BYTES, 0});
    OK(launch_copy(kernel, peer, pinned, 3, NULL));
    expect_traffic((uint64_t[]){BYTES, 0, 0, BYTES + 3, 3});
    OK(launch_copy(kernel, managed, peer, 5, NULL));
    expect_traffic((uint64_t[]){BYTES, 5, 5, BYTES + 3, 3});
    OK(cuMemcpyAsync(peer, local, 10, NULL));
    OK(cuMemcpyAsync(pinned, peer, 100, NULL));
    OK(cuMemcpyAsync(local, pinned, 1000, NULL));
    expect_traffic((uint64_t[]){BYTES + 10, 1005, 105, BYTES + 13, 3});
}

/* Sees only the device that the argument names. */
void count_as_importer(const char *visible)
{
    CUipcMemHandle handle;
    partner_join(&handle);
    OK(setenv("CUDA_VISIBLE_DEVICES", visible, true));
    new_context(0);
    const CUdeviceptr mapped = open_handle(handle);
    EXPECT(mapped, open_handle(handle));
    EXPECT(1, gpuring_sim_counter("imports"));
    count_traffic_with(mapped);
}

void own_for_importer(const char *visible_to_importer)
{
    new_context(0);
    const CUdeviceptr buffer = new_device_buffer(BYTES, 0);
    partner_finish(partner_start("count_as_importer", visible_to_importer, buffer));
    expect_device_bytes(buffer, BYTES, 1);
}

TEST(another_process_is_a_peer_on_the_same_device_or_a_hidden_one)
{
    EXPECT_ROLE("own_for_importer", "0", "GPURING_SIM_DEVICES=2", "CUDA_VISIBLE_DEVICES=0");
    EXPECT_ROLE("own_for_importer", "1", "GPURING_SIM_DEVICES=2", "CUDA_VISIBLE_DEVICES=0");
}

void count_between_devices(const char *unused)
{
    (void)unused;
    CUcontext other = new_context(1);
    const CUdeviceptr peer = new_device_buffer(BYTES, 0);
    new_context(0);
    OK(cuCtxEnablePeerAccess(other, 0));
    count_traffic_with(peer);
}

TEST(another_device_of_the_process_is_a_peer)
{
    EXPECT_ROLE("count_between_devices", "", "GPURING_SIM_DEVICES=2", "CUDA_VISIBLE_DEVICES=0,1");
}

int test_peers(void)
{
    const struct CMUnitTest peers[] = {
        IN_CONTEXT(a_signal_before_the_wait_finds_the_old_data),
        cmocka_unit_test(another_process_is_a_peer_on_the_same_device_or_a_hidden_one),
        cmocka_unit_test(another_device_of_the_process_is_a_peer),
    };
    return cmocka_run_group_tests(peers, NULL, NULL);
}
