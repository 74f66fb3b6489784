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

int main(void)
{
    require_device();
    const struct CMUnitTest runtime[] = {
        cmocka_unit_test_teardown(data_passes_through_every_kind_of_memory, reset_device),
        cmocka_unit_test_teardown(events_and_callbacks_follow_their_stream, reset_device),
        cmocka_unit_test_teardown(the_selected_device_is_the_drivers_current_one, reset_device),
        cmocka_unit_test_teardown(the_last_error_is_kept_until_read, reset_device),
    };
    return cmocka_run_group_tests(runtime, NULL, NULL) != 0;
}
