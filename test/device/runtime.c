/* An ordinary user of the CUDA runtime. It runs alike on a GPU and on the software device. */
#include "support.h"

#include <cuda_runtime_api.h>
#include <string.h>

enum {
    BYTES = 4096,
};

static int reset_device(void **state)
{
    (void)state;
    return cudaDeviceReset();
}

static struct cudaPointerAttributes attributes_of(const void *pointer)
{
    struct cudaPointerAttributes attributes;
    OK(cudaPointerGetAttributes(&attributes, pointer));
    return attributes;
}

TEST(data_passes_through_every_kind_of_memory)
{
    unsigned char pageable[BYTES];
    void *device;
    void *managed;
    void *pinned;
    OK(cudaMalloc(&device, BYTES));
    OK(cudaMallocManaged(&managed, BYTES, cudaMemAttachGlobal));
    OK(cudaMallocHost(&pinned, BYTES));
    EXPECT(cudaMemoryTypeUnregistered, attributes_of(pageable).type);
    EXPECT(cudaMemoryTypeDevice, attributes_of(device).type);
    EXPECT(cudaMemoryTypeManaged, attributes_of(managed).type);
    EXPECT(cudaMemoryTypeHost, attributes_of(pinned).type);

    OK(cudaMemcpy(device, memset(pageable, 1, BYTES), BYTES, cudaMemcpyHostToDevice));
    OK(cudaMemset2D(device, 64, 2, 64, 2));
    OK(cudaMemcpy2D(managed, 64, device, 64, 64, BYTES / 64, cudaMemcpyDeviceToDevice));
    OK(cudaMemcpy(pinned, managed, BYTES, cudaMemcpyDefault));
    expect_host_bytes(pinned, 128, 2);
    expect_host_bytes((unsigned char *)pinned + 128, BYTES - 128, 1);
    OK(cudaFree(device));
    OK(cudaFree(managed));
    OK(cudaFreeHost(pinned));
}

TEST(pool_memory_outlives_a_reset)
{
    const struct cudaMemPoolProps properties = {.allocType = cudaMemAllocationTypePinned,
                                                .location.type = cudaMemLocationTypeDevice};
    cudaMemPool_t pool;
    void *source;
    void *copy;
    uint64_t used;
    unsigned char result[BYTES];
    OK(cudaSetDevice(0));
    OK(cudaMemPoolCreate(&pool, &properties));
    OK(cudaMallocAsync(&source, BYTES, cudaStreamPerThread));
    OK(cudaMallocFromPoolAsync(&copy, BYTES, pool, cudaStreamPerThread));
    OK(cudaMemsetAsync(source, 3, BYTES, cudaStreamPerThread));
    OK(cudaMemcpyAsync(copy, source, BYTES, cudaMemcpyDefault, cudaStreamPerThread));
    OK(cudaFreeAsync(source, cudaStreamPerThread));
    OK(cudaDeviceSynchronize());
    OK(cudaDeviceReset());

    OK(cudaMemcpy(result, copy, BYTES, cudaMemcpyDeviceToHost));
    expect_host_bytes(result, BYTES, 3);
    EXPECT(cudaMemoryTypeDevice, attributes_of(copy).type);
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    EXPECT(BYTES, used);
    OK(cudaFree(copy));
    OK(cudaMemPoolDestroy(pool));
}

TEST(the_current_pool_can_be_tuned)
{
    struct cudaMemAccessDesc access = {{.type = cudaMemLocationTypeDevice},
                                       cudaMemAccessFlagsProtReadWrite};
    enum cudaMemAccessFlags flags;
    cudaMemPool_t pools[2];
    uint64_t threshold;
    OK(cudaDeviceGetDefaultMemPool(&pools[0], 0));
    OK(cudaDeviceSetMemPool(0, pools[0]));
    OK(cudaDeviceGetMemPool(&pools[1], 0));
    OK(cudaMemPoolSetAttribute(pools[0], cudaMemPoolAttrReleaseThreshold, &(uint64_t){BYTES}));
    OK(cudaMemPoolGetAttribute(pools[1], cudaMemPoolAttrReleaseThreshold, &threshold));
    EXPECT(BYTES, threshold);
    OK(cudaMemPoolSetAccess(pools[0], &access, 1));
    OK(cudaMemPoolGetAccess(&flags, pools[0], &access.location));
    EXPECT(access.flags, flags);
    OK(cudaMemPoolTrimTo(pools[0], 0));
}

static void note_status(cudaStream_t stream, cudaError_t status, void *noted)
{
    (void)stream;
    *(cudaError_t *)noted = status;
}

TEST(events_and_callbacks_follow_their_stream)
{
    cudaStream_t stream;
    cudaEvent_t event;
    cudaError_t noted = cudaErrorUnknown;
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(cudaEventCreate(&event));
    OK(cudaStreamAddCallback(stream, note_status, &noted, 0));
    OK(cudaEventRecord(event, stream));
    OK(cudaEventSynchronize(event));
    OK(noted);
}

TEST(the_selected_device_is_the_drivers_current_one)
{
    int count;
    int device;
    void *buffer;
    struct cudaDeviceProp properties;
    OK(cudaGetDeviceCount(&count));
    OK(cudaSetDevice(count - 1));
    OK(cudaMalloc(&buffer, BYTES));
    OK(cuCtxGetDevice(&device));
    EXPECT(count - 1, device);
    EXPECT(count - 1, attributes_of(buffer).device);
    OK(cudaGetDeviceProperties(&properties, device));
    EXPECT(32, properties.warpSize);

    OK(cudaDeviceReset());
    EXPECT(cudaMemoryTypeUnregistered, attributes_of(buffer).type);
    OK(cudaMalloc(&buffer, BYTES));
    EXPECT(count - 1, attributes_of(buffer).device);
}

TEST(the_last_error_is_kept_until_read)
{
    EXPECT(cudaErrorInvalidDevice, cudaSetDevice(1000));
    OK(cudaDeviceSynchronize());
    EXPECT(cudaErrorInvalidDevice, cudaPeekAtLastError());
    assert_string_equal(cudaGetErrorName(cudaGetLastError()), "cudaErrorInvalidDevice");
    OK(cudaGetLastError());
}

TEST(a_captured_copy_runs_at_each_launch)
{
    unsigned char *pinned;
    void *device;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaMallocHost((void **)&pinned, (size_t)2 * BYTES));
    OK(cudaMalloc(&device, BYTES));
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    OK(cudaMemcpyAsync(device, pinned, BYTES, cudaMemcpyDefault, stream));
    OK(cudaMemcpyAsync(pinned + BYTES, device, BYTES, cudaMemcpyDefault, stream));
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    OK(cudaGraphDestroy(graph));
    for (unsigned char value = 1; value < 3; value++) {
        memset(pinned, value, BYTES);
        OK(cudaGraphLaunch(executable, stream));
        OK(cudaStreamSynchronize(stream));
        expect_host_bytes(pinned + BYTES, BYTES, value);
    }
    OK(cudaGraphExecDestroy(executable));
}

int main(void)
{
    require_device();
    const struct CMUnitTest runtime[] = {
        cmocka_unit_test_teardown(data_passes_through_every_kind_of_memory, reset_device),
        cmocka_unit_test_teardown(pool_memory_outlives_a_reset, reset_device),
        cmocka_unit_test_teardown(the_current_pool_can_be_tuned, reset_device),
        cmocka_unit_test_teardown(events_and_callbacks_follow_their_stream, reset_device),
        cmocka_unit_test_teardown(the_selected_device_is_the_drivers_current_one, reset_device),
        cmocka_unit_test_teardown(a_captured_copy_runs_at_each_launch, reset_device),
        cmocka_unit_test_teardown(the_last_error_is_kept_until_read, reset_device),
    };
    return cmocka_run_group_tests(runtime, NULL, NULL) != 0;
}
