/* What only the software device promises: lateness, exact bounds, counters and settings. */
#include "strictness.h"

#include "cuda/image.h"
#include "gpuring_sim.h"
#include "support.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define GIB ((size_t)1 << 30)

enum {
    BYTES = 4096,
    STREAMS = 8,
    PATIENCE_MILLISECONDS = 20000,
};

TEST(work_runs_only_when_waited_for)
{
    CUstream awaited = new_stream(CU_STREAM_NON_BLOCKING);
    CUstream ignored = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event();
    unsigned char *bytes = new_pinned_buffer(3, 0);
    OK(cuMemsetD8Async((CUdeviceptr)&bytes[0], 1, 1, ignored));
    /* On a busy machine a millisecond may pass before the query, and then the work is ready. */
    CUresult first_answer = CUDA_SUCCESS;
    for (int attempt = 0; first_answer == CUDA_SUCCESS && attempt < 100; attempt++) {
        OK(cuStreamSynchronize(awaited));
        bytes[1] = bytes[2] = 0;
        OK(cuMemsetD8Async((CUdeviceptr)&bytes[1], 1, 1, awaited));
        OK(cuEventRecord(event, awaited));
        OK(cuMemsetD8Async((CUdeviceptr)&bytes[2], 1, 1, awaited));
        first_answer = cuEventQuery(event);
    }
    EXPECT(CUDA_ERROR_NOT_READY, first_answer);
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

TEST(stale_handles_wrong_directions_and_foreign_modules_are_refused)
{
    CUstream stream = new_stream(0);
    CUmodule module;
    OK(cuStreamDestroy(stream));
    assert_ptr_not_equal(new_stream(0), stream);
    EXPECT(CUDA_ERROR_INVALID_HANDLE, cuStreamSynchronize(stream));
    EXPECT(CUDA_ERROR_INVALID_HANDLE, cuEventQuery((CUevent)new_stream(0)));
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemcpyDtoD(new_device_buffer(1, 0), (CUdeviceptr) "", 1));
    EXPECT(CUDA_ERROR_NO_BINARY_FOR_GPU, cuModuleLoadData(&module, ".version 8.0"));
}

static void open_stale(const char *handle)
{
    CUdeviceptr mapped;
    new_context(0);
    EXPECT(CUDA_ERROR_INVALID_HANDLE, cuIpcOpenMemHandle(&mapped, handle_from_text(handle),
                                                         CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    EXPECT(0, gpuring_sim_counter("imports"));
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

/* Keeps writing to another process's buffer until that fails. */
static void outstay(const char *handle)
{
    CUdeviceptr mapped;
    new_context(0);
    OK(cuIpcOpenMemHandle(&mapped, handle_from_text(handle), CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    EXPECT(1, gpuring_sim_counter("imports"));
    for (int i = 0; i < PATIENCE_MILLISECONDS && cuCtxSynchronize() == CUDA_SUCCESS; i++) {
        OK(cuMemsetD8(mapped, 1, 1));
        usleep(1000);
    }
    EXPECT(CUDA_ERROR_ILLEGAL_ADDRESS, cuCtxSynchronize());
}

/* Returns NULL if it freed the buffer. */
static void *free_once_written(void *buffer)
{
    CUcontext context;
    unsigned char written = 0;
    bool good = cuPointerGetAttribute(&context, CU_POINTER_ATTRIBUTE_CONTEXT,
                                      (CUdeviceptr)buffer) == CUDA_SUCCESS &&
                cuCtxSetCurrent(context) == CUDA_SUCCESS;
    for (int i = 0; good && !written && i < PATIENCE_MILLISECONDS; i++) {
        usleep(1000);
        good = cuMemcpyDtoH(&written, (CUdeviceptr)buffer, 1) == CUDA_SUCCESS;
    }
    return written && cuMemFree((CUdeviceptr)buffer) == CUDA_SUCCESS ? NULL : buffer;
}

TEST(a_mapping_faults_once_its_owner_frees_the_memory)
{
    CUipcMemHandle handle;
    pthread_t owner;
    void *failure;
    const CUdeviceptr buffer = new_device_buffer(BYTES, 0);
    OK(cuIpcGetMemHandle(&handle, buffer));
    OK(pthread_create(&owner, NULL, free_once_written, (void *)buffer));
    const int status = run_role("outstay", handle_to_text(handle), NULL);
    OK(pthread_join(owner, &failure));
    assert_null(failure);
    OK(status);
    EXPECT_OUTPUT("after its owner freed");
}

static void synchronize(void *status)
{
    *(CUresult *)status = cuCtxSynchronize();
}

TEST(host_functions_may_not_call_the_driver)
{
    CUresult status = CUDA_SUCCESS;
    OK(cuLaunchHostFunc(NULL, synchronize, &status));
    OK(cuCtxSynchronize());
    EXPECT(CUDA_ERROR_NOT_PERMITTED, status);
}

TEST(a_kernel_is_loaded_at_its_first_lookup)
{
    CUmodule module;
    CUfunction kernel;
    const uint64_t before = gpuring_sim_counter("kernel_loads");
    OK(cuModuleLoadData(&module, kernels_image));
    EXPECT(before + 1, gpuring_sim_counter("kernel_loads"));
    for (int lookup = 0; lookup < 2; lookup++) {
        OK(cuModuleGetFunction(&kernel, module, "combine_sum_u8"));
        EXPECT(before + 2, gpuring_sim_counter("kernel_loads"));
    }
}

TEST(only_the_first_lookups_in_a_row_take_a_turn_at_failing)
{
    CUmodule module;
    CUfunction kernel;
    OK(cuModuleLoadData(&module, kernels_image));
    for (int run = 0; run < 2; run++) {
        OK(gpuring_sim_fail(run == 0 ? "any:8" : "any:9"));
        for (int lookup = 1; lookup <= 100; lookup++) {
            const CUresult status = cuModuleGetFunction(&kernel, module, "combine_sum_u8");
            EXPECT(run == 0 && lookup == 8, status != CUDA_SUCCESS);
        }
    }
    EXPECT(CUDA_ERROR_UNKNOWN, cuCtxSynchronize());
    OK(gpuring_sim_fail(""));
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
    EXPECT(1, gpuring_sim_counter("frees"));
    OK(cuCtxDestroy(context));
    const struct {
        const char *name;
        uint64_t value;
    } counters[] = {{"h2d_bytes", 101},   {"d2h_bytes", 202},
                    {"d2d_bytes", 4},     {"copies", 3},
                    {"launches", 2},      {"allocations", 3},
                    {"peak_bytes", 5000}, {"contexts", 0},
                    {"frees", 3},         {"misspelt", GPURING_SIM_UNKNOWN_COUNTER}};
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        EXPECT(counters[i].value, gpuring_sim_counter(counters[i].name));
    }
}

TEST(counters_are_exact)
{
    EXPECT_ROLE("count", "");
    EXPECT_OUTPUT("no counter 'misspelt'");
}

/* How many calls have counted since this was last asked. */
static uint64_t new_calls(void)
{
    static uint64_t seen;
    const uint64_t before = seen;
    seen = gpuring_sim_counter("calls");
    return seen - before;
}

TEST(a_query_of_the_legacy_stream_ignores_blocking_streams)
{
    CUstream streams[] = {new_stream(CU_STREAM_DEFAULT), CU_STREAM_PER_THREAD};
    for (size_t i = 0; i < sizeof streams / sizeof(CUstream); i++) {
        unsigned char *buffer = new_pinned_buffer(BYTES, 0);
        OK(cuMemsetD8Async((CUdeviceptr)buffer, 1, BYTES, streams[i]));
        OK(cuStreamQuery(CU_STREAM_LEGACY));
        expect_host_bytes(buffer, BYTES, 0);
        OK(cuStreamSynchronize(streams[i]));
    }
}

TEST(calls_count_once_each_and_queries_not_at_all)
{
    new_calls();
    CUstream stream = new_stream(CU_STREAM_DEFAULT);
    CUevent event = new_event();
    const CUdeviceptr pooled = new_pool_buffer(BYTES, stream);
    OK(cuMemcpyHtoD(pooled, "\1", 1));
    OK(cuMemFreeAsync(pooled, stream));
    OK(cuEventRecord(event, stream));
    EXPECT(6, new_calls());

    OK(cuCtxPushCurrent(*state));
    OK(poll_event(event));
    OK(cuStreamQuery(stream));
    OK(cuCtxSynchronize());
    describe(pooled);
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemFree(pooled));
    OK(cuCtxPopCurrent(NULL));
    EXPECT(0, new_calls());

    OK(cuEventDestroy(event));
    OK(cuStreamDestroy(stream));
    OK(cuMemFreeHost(new_pinned_buffer(BYTES, 0)));
    EXPECT(4, new_calls());
    free_mappings(new_mappings(1), 1); /* reserve, create, map; unmap, free */
    EXPECT(5, new_calls());
}

int main(int argc, char **argv)
{
    const role_t roles[] = {{"race", race},
                            {"touch", touch},
                            {"trespass", trespass},
                            {"open_stale", open_stale},
                            {"count", count},
                            {"allocate_thrice", allocate_thrice},
                            {"list_devices", list_devices},
                            {"list_links", list_links},
                            {"write_late", write_late},
                            {"own_for_importer", own_for_importer},
                            {"count_as_importer", count_as_importer},
                            {"count_between_devices", count_between_devices},
                            {"share_queues", share_queues},
                            {"describe_machine", describe_machine},
                            {"hold_mapping", hold_mapping},
                            {"misuse", misuse},
                            {"outstay", outstay}};
    play_role(argc, argv, roles, COUNT_OF(roles));
    const struct CMUnitTest strictness[] = {
        IN_CONTEXT(work_runs_only_when_waited_for),
        IN_CONTEXT(synchronous_calls_return_early_unless_told_not_to),
        IN_CONTEXT(stale_handles_wrong_directions_and_foreign_modules_are_refused),
        IN_CONTEXT(a_freed_address_returns_but_its_ipc_handle_does_not),
        IN_CONTEXT(a_mapping_faults_once_its_owner_frees_the_memory),
        IN_CONTEXT(host_functions_may_not_call_the_driver),
        IN_CONTEXT(a_kernel_is_loaded_at_its_first_lookup),
        IN_CONTEXT(only_the_first_lookups_in_a_row_take_a_turn_at_failing),
        IN_CONTEXT(memory_is_large_and_starts_dirty),
        IN_CONTEXT(a_query_of_the_legacy_stream_ignores_blocking_streams),
        IN_CONTEXT(calls_count_once_each_and_queries_not_at_all),
        cmocka_unit_test(the_seed_decides_the_order),
        cmocka_unit_test(the_host_cannot_touch_device_memory),
        cmocka_unit_test(a_kernels_fault_names_its_cause),
        cmocka_unit_test(counters_are_exact),
    };
    int failures = cmocka_run_group_tests(strictness, NULL, NULL);
    failures += test_memory();
    failures += test_machines();
    failures += test_peers();
    failures += test_waiting();
    failures += test_nvml();
    return failures + test_settings() != 0;
}
