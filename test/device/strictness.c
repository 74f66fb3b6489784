/* What only the software device promises: lateness, exact bounds, counters and settings. */
#include "support.h"

#include "gpuring_sim.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define GIB ((size_t)1 << 30)
#define EXPECT_OUTPUT(text) assert_non_null(strstr(role_output, text))

enum {
    BYTES = 4096,
    STREAMS = 8,
};

TEST(work_runs_only_when_waited_for)
{
    CUstream awaited = new_stream(CU_STREAM_NON_BLOCKING);
    CUstream ignored = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event();
    unsigned char *bytes = new_pinned_buffer(3, 0);
    OK(cuMemsetD8Async((CUdeviceptr)&bytes[0], 1, 1, ignored));
    OK(cuMemsetD8Async((CUdeviceptr)&bytes[1], 1, 1, awaited));
    OK(cuEventRecord(event, awaited));
    OK(cuMemsetD8Async((CUdeviceptr)&bytes[2], 1, 1, awaited));
    EXPECT(CUDA_ERROR_NOT_READY, cuEventQuery(event));
    assert_memory_equal(bytes, "\0\0\0", 3);
    OK(poll_event(event));
    assert_memory_equal(bytes, "\0\1\0", 3);
}

/* What a stream that ignores the legacy one finds. */
static unsigned char peek(CUdeviceptr buffer)
{
    unsigned char seen;
    OK(cuMemcpyDtoHAsync(&seen, buffer, 1, new_stream(CU_STREAM_NON_BLOCKING)));
    return seen;
}

TEST(synchronous_calls_return_early_unless_told_not_to)
{
    const CUdeviceptr buffer = new_device_buffer(3, 0);
    OK(cuMemcpyHtoD(buffer, "\1", 1));
    OK(cuMemsetD8(buffer + 1, 2, 1));
    OK(cuMemcpyDtoD(buffer + 2, buffer, 1));
    EXPECT(0, peek(buffer) | peek(buffer + 1) | peek(buffer + 2));
    OK(cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, buffer));
    EXPECT(1, peek(buffer + 2));
    OK(cuMemsetD8(buffer, 3, 1));
    EXPECT(3, peek(buffer));
}

/* Prints the order in which independent streams ran: each passes a byte on, and leaves its own. */
static void race(const char *unused)
{
    (void)unused;
    new_context(0);
    const CUdeviceptr baton = new_device_buffer(1, '-');
    unsigned char *predecessors = new_pinned_buffer(STREAMS + 1, 0);
    for (int i = 0; i < STREAMS; i++) {
        CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
        OK(cuMemcpyDtoHAsync(&predecessors[i], baton, 1, stream));
        OK(cuMemsetD8Async(baton, 'a' + i, 1, stream));
    }
    OK(cuCtxSynchronize());
    puts((char *)predecessors);
}

TEST(the_seed_decides_the_order)
{
    char first[sizeof role_output];
    EXPECT_ROLE("race", "", "GPURING_SIM_SEED=1");
    memcpy(first, role_output, sizeof first);
    EXPECT_ROLE("race", "", "GPURING_SIM_SEED=1");
    assert_string_equal(role_output, first);
    EXPECT_ROLE("race", "", "GPURING_SIM_SEED=2");
    assert_string_not_equal(role_output, first);
}

static void touch(const char *access)
{
    new_context(0);
    volatile char *buffer = (char *)new_device_buffer(BYTES, 0);
    assert_true(signal(SIGSEGV, SIG_DFL) != SIG_ERR); /* a sanitizer would catch it */
    if (strcmp(access, "read") == 0) {
        (void)*buffer;
    } else {
        *buffer = 1;
    }
}

TEST(the_host_cannot_touch_device_memory)
{
    EXPECT(SIGSEGV, WTERMSIG(run_role("touch", "read", NULL)));
    EXPECT(SIGSEGV, WTERMSIG(run_role("touch", "write", NULL)));
}

/* Has a kernel read a source of the kind that the device's complaint is expected to name. */
static void trespass(const char *kind)
{
    unsigned char pageable[BYTES] = {0};
    new_context(1);
    CUdeviceptr source = new_device_buffer(BYTES, 0);
    new_context(0);
    if (strcmp(kind, "pageable") == 0) {
        source = (CUdeviceptr)pageable;
    } else if (strcmp(kind, "past the end") == 0) {
        source = new_device_buffer(BYTES - 1, 0);
    } else if (strcmp(kind, "outside every") == 0) {
        source = new_device_buffer(BYTES, 0) + BYTES;
    }
    OK(launch_copy(load_kernel("combine_sum_u8"), new_device_buffer(BYTES, 0), source, BYTES,
                   NULL));
    EXPECT(CUDA_ERROR_ILLEGAL_ADDRESS, cuCtxSynchronize());
}

TEST(a_kernels_fault_names_its_cause)
{
    const char *kinds[] = {"pageable", "past the end", "outside every", "peer access"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        EXPECT_ROLE("trespass", kinds[i], "CUDA_VISIBLE_DEVICES=0,1", "GPURING_SIM_DEVICES=2");
        EXPECT_OUTPUT(kinds[i]);
    }
}

TEST(stale_handles_and_foreign_modules_are_refused)
{
    CUstream stream = new_stream(0);
    CUmodule module;
    OK(cuStreamDestroy(stream));
    assert_ptr_not_equal(new_stream(0), stream);
    EXPECT(CUDA_ERROR_INVALID_HANDLE, cuStreamSynchronize(stream));
    EXPECT(CUDA_ERROR_INVALID_HANDLE, cuEventQuery((CUevent)new_stream(0)));
    EXPECT(CUDA_ERROR_NO_BINARY_FOR_GPU, cuModuleLoadData(&module, ".version 8.0"));
}

static void open_stale(const char *handle)
{
    CUdeviceptr mapped;
    new_context(0);
    EXPECT(CUDA_ERROR_INVALID_HANDLE, cuIpcOpenMemHandle(&mapped, handle_from_text(handle),
                                                         CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
}

TEST(a_freed_address_returns_but_its_ipc_handle_does_not)
{
    CUipcMemHandle handle;
    const CUdeviceptr buffer = new_device_buffer(BYTES, 0);
    OK(cuIpcGetMemHandle(&handle, buffer));
    OK(cuMemFree(buffer));
    EXPECT(buffer, new_device_buffer(BYTES, 0));
    EXPECT_ROLE("open_stale", handle_to_text(handle));
}

TEST(memory_is_large_and_starts_dirty)
{
    CUdeviceptr buffer;
    OK(cuMemAlloc(&buffer, 24 * GIB));
    assert_int_not_equal(peek(buffer), 0);
    OK(cuMemsetD8(buffer + 24 * GIB - BYTES, 9, BYTES));
    OK(launch_copy(load_kernel("combine_sum_u8"), buffer, buffer + 24 * GIB - BYTES, BYTES, NULL));
    expect_device_bytes(buffer, BYTES, 9);
}

static void count(const char *unused)
{
    (void)unused;
    CUcontext context = new_context(0);
    OK(cuMemFree(new_device_buffer(5000, 0)));
    const CUdeviceptr device = new_device_buffer(BYTES, 0);
    const CUdeviceptr pinned = (CUdeviceptr)new_pinned_buffer(BYTES, 0);
    CUfunction kernel = load_kernel("combine_sum_u8");
    OK(cuMemcpy(device, pinned, 1));
    OK(cuMemcpy(pinned, device, 2));
    OK(cuMemcpy(device, device + 4, 4));
    OK(launch_copy(kernel, device, pinned, 100, NULL));
    OK(launch_copy(kernel, pinned, device, 200, NULL));
    EXPECT(1, gpuring_sim_counter("contexts"));
    OK(cuCtxDestroy(context));
    const struct {
        const char *name;
        uint64_t value;
    } counters[] = {
        {"h2d_bytes", 101},   {"d2h_bytes", 202}, {"d2d_bytes", 4},
        {"copies", 3},        {"launches", 2},    {"allocations", 3},
        {"peak_bytes", 5000}, {"contexts", 0},    {"misspelt", GPURING_SIM_UNKNOWN_COUNTER}};
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        EXPECT(counters[i].value, gpuring_sim_counter(counters[i].name));
    }
}

TEST(counters_are_exact)
{
    EXPECT_ROLE("count", "");
    EXPECT_OUTPUT("no counter 'misspelt'");
}

static void allocate_thrice(const char *unused)
{
    (void)unused;
    new_context(0);
    for (int call = 0; call < 3; call++) {
        CUdeviceptr buffer;
        printf("%d", cuMemAlloc(&buffer, BYTES));
    }
}

TEST(a_chosen_call_fails_from_then_on)
{
    EXPECT_ROLE("allocate_thrice", "", "GPURING_SIM_FAIL=cuMemAlloc:2");
    assert_string_equal(role_output, "022");
    EXPECT_ROLE("allocate_thrice", "", "GPURING_SIM_FAIL=cuMemAlloc");
    assert_string_equal(role_output, "222");
    EXPECT_ROLE("allocate_thrice", "", "GPURING_SIM_FAIL=cuMemAllocHost");
    assert_string_equal(role_output, "000");
}

/* Prints cuInit's result, and a line with each device's UUID. */
static void list(const char *unused)
{
    (void)unused;
    CUuuid uuid;
    printf("cuInit %d\n", cuInit(0));
    for (CUdevice device = 0; cuDeviceGetUuid(&uuid, device) == CUDA_SUCCESS; device++) {
        printf("GPU-%02hhx%02hhx%02hhx%02hhx\n", uuid.bytes[0], uuid.bytes[1], uuid.bytes[2],
               uuid.bytes[3]);
    }
}

TEST(visible_devices_keep_their_uuids)
{
    char first[16];
    char third[16];
    char text[64];
    EXPECT_ROLE("list", "", "GPURING_SIM_DEVICES=3", "CUDA_VISIBLE_DEVICES=0,2,3,1");
    EXPECT(2, sscanf(role_output, "cuInit 0 %15s %15s %15s", first, third, text));
    assert_string_not_equal(first, third);
    snprintf(text, sizeof text, "CUDA_VISIBLE_DEVICES=%s,0", third);
    EXPECT_ROLE("list", "", "GPURING_SIM_DEVICES=3", text);
    snprintf(text, sizeof text, "cuInit 0\n%s\n%s\n", third, first);
    assert_string_equal(role_output, text);
    EXPECT_ROLE("list", "", "CUDA_VISIBLE_DEVICES=");
    assert_string_equal(role_output, "cuInit 100\n");
}

TEST(malformed_settings_fail_with_a_message)
{
    const char *settings[] = {"GPURING_SIM_DEVICES=17", "GPURING_SIM_SEED=-1",
                              "GPURING_SIM_NVLINKS=2x", "GPURING_SIM_FAIL=cuMemAlloc:0",
                              "GPURING_SIM_FAIL=cuMemAlloc_v2"};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        EXPECT_ROLE("list", "", settings[i]);
        EXPECT_OUTPUT("cuInit 1\n");
        EXPECT_OUTPUT(strchr(settings[i], '=') + 1);
    }
}

int main(int argc, char **argv)
{
    const role_t roles[] = {{"race", race},         {"touch", touch},
                            {"trespass", trespass}, {"open_stale", open_stale},
                            {"count", count},       {"allocate_thrice", allocate_thrice},
                            {"list", list}};
    play_role(argc, argv, roles, COUNT_OF(roles));
    const struct CMUnitTest strictness[] = {
        IN_CONTEXT(work_runs_only_when_waited_for),
        IN_CONTEXT(synchronous_calls_return_early_unless_told_not_to),
        IN_CONTEXT(stale_handles_and_foreign_modules_are_refused),
        IN_CONTEXT(a_freed_address_returns_but_its_ipc_handle_does_not),
        IN_CONTEXT(memory_is_large_and_starts_dirty),
        cmocka_unit_test(the_seed_decides_the_order),
        cmocka_unit_test(the_host_cannot_touch_device_memory),
        cmocka_unit_test(a_kernels_fault_names_its_cause),
        cmocka_unit_test(counters_are_exact),
        cmocka_unit_test(a_chosen_call_fails_from_then_on),
        cmocka_unit_test(visible_devices_keep_their_uuids),
        cmocka_unit_test(malformed_settings_fail_with_a_message),
    };
    return cmocka_run_group_tests(strictness, NULL, NULL) != 0;
}
