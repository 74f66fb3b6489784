/* Work queues, the kinds of machine, and memory that a peer keeps allocated. */
#include "gpuring_sim.h"
#include "nvml/nvml.h"
#include "partner.h"
#include "strictness.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum {
    BYTES = 4096,
    BOARDS = 4,
    STREAMS = 9,
    POLLS = 20, /* more than a stream ever refuses */
    PATIENCE_MILLISECONDS = 20000,
};

static atomic_bool gate_is_open;

static void wait_at_gate(void *unused)
{
    (void)unused;
    for (int waited = 0; !gate_is_open && waited < PATIENCE_MILLISECONDS; waited++) {
        usleep(1000);
    }
}

/* Prints the streams that are held up by the first one's wait. */
void share_queues(const char *unused)
{
    (void)unused;
    new_context(0);
    const CUdeviceptr buffer = new_device_buffer(STREAMS, 0);
    CUstream streams[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        streams[i] = new_stream(CU_STREAM_NON_BLOCKING);
    }
    EXPECT(STREAMS, gpuring_sim_counter("streams"));
    OK(cuLaunchHostFunc(streams[0], wait_at_gate, NULL));
    OK(cuMemsetD8Async(buffer, 1, 1, streams[0]));
    for (int i = 1; i < STREAMS; i++) {
        OK(cuMemsetD8Async(buffer + i, 1, 1, streams[i]));
        int polls = 0;
        while (polls < POLLS && cuStreamQuery(streams[i]) == CUDA_ERROR_NOT_READY) {
            polls++;
        }
        if (polls == POLLS) {
            printf("%d ", i);
        }
    }
    gate_is_open = true;
    OK(cuCtxSynchronize());
    expect_device_bytes(buffer, STREAMS, 1);
}

TEST(a_waiting_stream_holds_up_those_in_its_work_queue)
{
    const char *const cases[][2] = {{"CUDA_DEVICE_MAX_CONNECTIONS=", "8 "},
                                    {"CUDA_DEVICE_MAX_CONNECTIONS=3", "3 6 "},
                                    {"CUDA_DEVICE_MAX_CONNECTIONS=32", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT_ROLE("share_queues", "", cases[i][0]);
        assert_string_equal(role_output, cases[i][1]);
    }
}

/* Prints where the first link of board 0 leads, its distance to the others, and MPS. */
void describe_machine(const char *unused)
{
    (void)unused;
    nvmlDevice_t boards[BOARDS];
    nvmlPciInfo_t pci;
    int value;
    OK(cuInit(0));
    OK(nvmlInit_v2());
    for (unsigned i = 0; i < BOARDS; i++) {
        OK(nvmlDeviceGetHandleByIndex_v2(i, &boards[i]));
    }
    OK(nvmlDeviceGetNvLinkRemoteDeviceType(boards[0], 0, &value));
    OK(nvmlDeviceGetNvLinkRemotePciInfo_v2(boards[0], 0, &pci));
    printf("%s", value == NVML_NVLINK_DEVICE_TYPE_GPU ? pci.busId : "switch");
    for (unsigned i = 1; i < BOARDS; i++) {
        OK(nvmlDeviceGetTopologyCommonAncestor(boards[0], boards[i], &value));
        printf(" %d", value);
    }
    const CUdevice_attribute mps_enabled = 133;
    OK(cuDeviceGetAttribute(&value, mps_enabled, 0));
    printf(" MPS %d", value);
}

TEST(the_machine_follows_its_settings)
{
    EXPECT_ROLE("describe_machine", "");
    assert_string_equal(role_output, "switch 30 30 30 MPS 0");
    EXPECT_ROLE("describe_machine", "", "GPURING_SIM_NVLINK_TO=pairs", "GPURING_SIM_HOST_BRIDGES=2",
                "GPURING_SIM_MPS=1");
    assert_string_equal(role_output, "00000051:11:00.0 30 50 50 MPS 1");
}

void hold_mapping(const char *unused)
{
    (void)unused;
    CUipcMemHandle handle;
    const partner_t owner = partner_join(&handle);
    new_context(0);
    const CUdeviceptr mapped = open_handle(handle);
    partner_signal(owner);
    partner_await(owner);
    OK(cuIpcCloseMemHandle(mapped));
}

TEST(freed_memory_stays_allocated_while_a_peer_has_it_mapped)
{
    const uint64_t before = gpuring_sim_counter("live_bytes");
    const CUdeviceptr buffer = new_device_buffer(BYTES, 0);
    const partner_t peer = partner_start("hold_mapping", "", buffer);
    partner_await(peer);
    OK(cuMemFree(buffer));
    EXPECT(before + BYTES, gpuring_sim_counter("live_bytes"));
    partner_signal(peer);
    partner_finish(peer);
    EXPECT(before, gpuring_sim_counter("live_bytes"));
}

int test_machines(void)
{
    const struct CMUnitTest machines[] = {
        cmocka_unit_test(a_waiting_stream_holds_up_those_in_its_work_queue),
        cmocka_unit_test(the_machine_follows_its_settings),
        IN_CONTEXT(freed_memory_stays_allocated_while_a_peer_has_it_mapped),
    };
    return cmocka_run_group_tests(machines, NULL, NULL);
}
