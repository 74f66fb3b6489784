/*
 * The driver behaviour that gpuring and UCX rely on, and the misuse that a driver refuses. It runs
 * alike on a GPU and on the software device. This file has contexts, launches, faults and IPC.
 */
#include "conformance.h"

#include "support.h"

#include <stdlib.h>
#include <string.h>

enum {
    BYTES = 4096,
};

static void before_init(const char *unused)
{
    (void)unused;
    unsigned type;
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    EXPECT(CUDA_ERROR_NOT_INITIALIZED,
           cuPointerGetAttributes(1, &attribute, (void *[]){&type}, (CUdeviceptr)&type));
    const char *name;
    OK(cuGetErrorName(CUDA_ERROR_NOT_READY, &name));
    assert_string_equal(name, "CUDA_ERROR_NOT_READY");
}

TEST(only_error_names_work_before_init)
{
    EXPECT_ROLE("before_init", "");
}

TEST(ordinals_are_checked)
{
    int count;
    CUdevice device;
    OK(cuDeviceGetCount(&count));
    OK(cuDeviceGet(&device, count - 1));
    EXPECT(CUDA_ERROR_INVALID_DEVICE, cuDeviceGet(&device, count));
}

TEST(functions_can_be_looked_up)
{
    void *function;
    CUdriverProcAddressQueryResult found;
    int count = 0;
    OK(cuGetProcAddress("cuDeviceGetCount", &function, 12000, 0, &found));
    OK(((CUresult(*)(int *))function)(&count));
    assert_true(count > 0);
    OK(cuGetProcAddress("cuNoSuchFunction", &function, 12000, 0, &found));
    EXPECT(CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND, found);
}

TEST(calls_need_a_current_context)
{
    CUdeviceptr buffer;
    CUstream stream;
    CUcontext context;
    OK(cuCtxGetCurrent(&context));
    assert_null(context);
    EXPECT(CUDA_ERROR_INVALID_CONTEXT, cuMemAlloc(&buffer, BYTES));
    EXPECT(CUDA_ERROR_INVALID_CONTEXT, cuStreamCreate(&stream, 0));
    EXPECT(CUDA_ERROR_INVALID_CONTEXT, cuCtxPopCurrent(&context));
}

TEST(contexts_form_a_stack)
{
    CUcontext inner = new_context(0);
    CUcontext context;
    OK(cuCtxPopCurrent(&context));
    assert_ptr_equal(context, inner);
    OK(cuCtxPushCurrent(inner));
    OK(cuCtxDestroy(inner));
    OK(cuCtxGetCurrent(&context));
    assert_ptr_equal(context, *state);
}

static bool primary_is_active(void)
{
    unsigned flags;
    int active;
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    return active;
}

TEST(a_primary_context_lives_while_retained_and_returns_with_a_new_id)
{
    unsigned long long ids[2];
    for (int life = 0; life < 2; life++) {
        CUcontext first;
        CUcontext second;
        assert_false(primary_is_active());
        OK(cuDevicePrimaryCtxRetain(&first, 0));
        OK(cuDevicePrimaryCtxRetain(&second, 0));
        assert_ptr_equal(first, second);
        OK(cuCtxGetId(first, &ids[life]));
        OK(cuDevicePrimaryCtxRelease(0));
        assert_true(primary_is_active());
        OK(cuDevicePrimaryCtxRelease(0));
    }
    assert_int_not_equal(ids[0], ids[1]);
}

TEST(handles_belong_to_their_context)
{
    CUfunction kernel = load_kernel("combine_sum_u8");
    CUevent event = new_event();
    CUcontext other = new_context(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    EXPECT(CUDA_ERROR_INVALID_HANDLE, cuEventRecord(event, stream));
    assert_int_not_equal(launch_copy(kernel, 0, 0, 0, stream), CUDA_SUCCESS);
    OK(cuCtxDestroy(other));
}

TEST(launch_shapes_are_checked)
{
    CUfunction kernel = load_kernel("combine_sum_u8");
    void *arguments[] = {&(batch_t){.rows = {{.destinations = 1, .sources = 1}}}};
    OK(cuLaunchKernel(kernel, 1, 1, 1, KERNEL_THREADS, 1, 1, 0, NULL, arguments, NULL));
    EXPECT(CUDA_ERROR_INVALID_VALUE,
           cuLaunchKernel(kernel, 0, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
    EXPECT(CUDA_ERROR_INVALID_VALUE,
           cuLaunchKernel(kernel, 1, 65536, 1, 1, 1, 1, 0, NULL, arguments, NULL));
    assert_int_not_equal(
        cuLaunchKernel(kernel, 1, 1, 1, 2 * KERNEL_THREADS, 1, 1, 0, NULL, arguments, NULL),
        CUDA_SUCCESS);
    OK(cuCtxSynchronize());
}

/* A fault may spoil the whole process. */
static void fault(const char *kind)
{
    const bool misaligned = strcmp(kind, "misaligned") == 0;
    const CUresult expected =
        misaligned ? CUDA_ERROR_MISALIGNED_ADDRESS : CUDA_ERROR_ILLEGAL_ADDRESS;
    new_context(0);
    CUdeviceptr buffer = new_device_buffer(BYTES, 0);
    OK(launch_copy(load_kernel("combine_sum_u32"), buffer, misaligned ? buffer + 65 : 0, 16, NULL));
    EXPECT(expected, cuCtxSynchronize());
    EXPECT(expected, cuMemAlloc(&buffer, BYTES));
}

TEST(faults_are_reported_later_and_stick)
{
    EXPECT_ROLE("fault", "misaligned");
    EXPECT_ROLE("fault", "null");
}

TEST(kernels_reach_a_peer_once_enabled)
{
    require_peers();
    const CUdeviceptr remote = new_device_buffer(BYTES, 1);
    CUcontext context = new_context(1);
    const CUdeviceptr local = new_device_buffer(BYTES, 0);
    EXPECT(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, cuCtxDisablePeerAccess(*state));
    OK(cuCtxEnablePeerAccess(*state, 0));
    EXPECT(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, cuCtxEnablePeerAccess(*state, 0));
    OK(launch_copy(load_kernel("combine_sum_u8"), local, remote, BYTES, NULL));
    expect_device_bytes(local, BYTES, 1);
    OK(cuCtxDestroy(context));
}

/* Copies the first half of another process's buffer to its second half. */
static void import(const char *handle)
{
    CUdeviceptr mapped;
    new_context(0);
    OK(cuIpcOpenMemHandle(&mapped, handle_from_text(handle), CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    OK(launch_copy(load_kernel("combine_sum_u8"), mapped + BYTES, mapped, BYTES, NULL));
    OK(cuCtxSynchronize());
    OK(cuIpcCloseMemHandle(mapped));
}

TEST(another_process_maps_the_whole_allocation)
{
    CUipcMemHandle handle;
    const CUdeviceptr buffer = new_device_buffer((size_t)2 * BYTES, 0);
    OK(cuMemsetD8(buffer, 7, BYTES));
    OK(cuCtxSynchronize());
    OK(cuIpcGetMemHandle(&handle, buffer + BYTES));
    EXPECT_ROLE("import", handle_to_text(handle));
    expect_device_bytes(buffer, (size_t)2 * BYTES, 7);
}

TEST(ipc_refuses_its_own_process_and_other_kinds_of_memory)
{
    CUipcMemHandle handle;
    CUdeviceptr address;
    OK(cuIpcGetMemHandle(&handle, new_device_buffer(BYTES, 0)));
    assert_int_not_equal(cuIpcOpenMemHandle(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS),
                         CUDA_SUCCESS);
    OK(cuMemAllocManaged(&address, BYTES, CU_MEM_ATTACH_GLOBAL));
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuIpcGetMemHandle(&handle, address));
}

int main(int argc, char **argv)
{
    const role_t roles[] = {
        {"before_init", before_init}, {"echo_words", echo_words}, {"fault", fault},
        {"import", import},           {"open_twice", open_twice}, {"write_rounds", write_rounds}};
    play_role(argc, argv, roles, COUNT_OF(roles));
    require_device();
    const struct CMUnitTest contexts[] = {
        cmocka_unit_test(only_error_names_work_before_init),
        cmocka_unit_test(ordinals_are_checked),
        cmocka_unit_test(functions_can_be_looked_up),
        cmocka_unit_test(calls_need_a_current_context),
        cmocka_unit_test(a_primary_context_lives_while_retained_and_returns_with_a_new_id),
        cmocka_unit_test(faults_are_reported_later_and_stick),
        IN_CONTEXT(contexts_form_a_stack),
        IN_CONTEXT(handles_belong_to_their_context),
        IN_CONTEXT(launch_shapes_are_checked),
        IN_CONTEXT(kernels_reach_a_peer_once_enabled),
        IN_CONTEXT(another_process_maps_the_whole_allocation),
        IN_CONTEXT(ipc_refuses_its_own_process_and_other_kinds_of_memory),
    };
    int failures = cmocka_run_group_tests(contexts, NULL, NULL);
    failures += test_memory();
    failures += test_pools();
    failures += test_mappings();
    failures += test_streams();
    failures += test_capture();
    failures += test_ipc();
    failures += test_waiting();
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
