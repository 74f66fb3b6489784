/* The order of streams and events. A gate holds a stream up, so that no test depends on timing. */
#include "conformance.h"
#include "support.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    BYTES = 4096,
    PATIENCE_MILLISECONDS = 10000,
    THREADS = 4,
    ROUNDS = 200,
};

static atomic_bool gate_is_open;

static void wait_at_gate(void *unused)
{
    (void)unused;
    for (int waited = 0; !gate_is_open && waited < PATIENCE_MILLISECONDS; waited++) {
        usleep(1000);
    }
}

static void open_gate(void *unused)
{
    (void)unused;
    gate_is_open = true;
}

void close_gate(CUstream stream)
{
    gate_is_open = false;
    OK(cuLaunchHostFunc(stream, wait_at_gate, NULL));
}

void expect_behind_gate(CUevent event, CUstream stream)
{
    OK(cuEventRecord(event, stream));
    for (int query = 0; query < 100; query++) {
        EXPECT(CUDA_ERROR_NOT_READY, cuEventQuery(event));
        EXPECT(CUDA_ERROR_NOT_READY, cuStreamQuery(stream));
    }
    open_gate(NULL);
    OK(poll_event(event));
}

TEST(idle_streams_and_new_events_are_ready)
{
    OK(cuStreamQuery(new_stream(CU_STREAM_NON_BLOCKING)));
    OK(cuEventQuery(new_event()));
}

static int priority_given(int asked)
{
    CUstream stream;
    int given;
    OK(cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, asked));
    OK(cuStreamGetPriority(stream, &given));
    return given;
}

TEST(lower_numbers_are_greater_priorities_and_are_clamped)
{
    int least;
    int greatest;
    int usual;
    OK(cuCtxGetStreamPriorityRange(&least, &greatest));
    assert_true(greatest < least);
    EXPECT(greatest, priority_given(greatest));
    EXPECT(greatest, priority_given(greatest - 1));
    EXPECT(least, priority_given(least + 1));
    OK(cuStreamGetPriority(new_stream(CU_STREAM_NON_BLOCKING), &usual));
    EXPECT(0, usual);
}

TEST(polling_finishes_a_streams_work_in_order)
{
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event();
    const CUdeviceptr buffer = new_device_buffer(BYTES, 0);
    unsigned char *result = new_pinned_buffer(BYTES, 0);
    close_gate(stream);
    OK(cuMemsetD8Async(buffer, 1, BYTES, stream));
    OK(cuMemcpyDtoHAsync(result, buffer, BYTES, stream));
    expect_host_bytes(result, BYTES, 0);
    expect_behind_gate(event, stream);
    expect_host_bytes(result, BYTES, 1);
}

TEST(the_legacy_stream_and_blocking_ones_wait_for_each_other)
{
    CUevent event = new_event();
    for (int per_thread = 0; per_thread < 2; per_thread++) {
        CUstream blocking = per_thread ? CU_STREAM_PER_THREAD : new_stream(CU_STREAM_DEFAULT);
        close_gate(blocking);
        expect_behind_gate(event, CU_STREAM_LEGACY);
        close_gate(CU_STREAM_LEGACY);
        expect_behind_gate(event, blocking);
    }
}

/* With no event there, whose record would order the streams by itself. */
TEST(a_bare_query_of_the_legacy_stream_covers_its_own_work)
{
    unsigned char *result = new_pinned_buffer(BYTES, 0);
    const CUdeviceptr buffer = new_device_buffer(BYTES, 1);
    OK(cuStreamQuery(CU_STREAM_LEGACY));
    close_gate(CU_STREAM_LEGACY);
    OK(cuMemcpyDtoHAsync(result, buffer, BYTES, CU_STREAM_LEGACY));
    for (int query = 0; query < 100; query++) {
        EXPECT(CUDA_ERROR_NOT_READY, cuStreamQuery(CU_STREAM_LEGACY));
    }
    open_gate(NULL);
    CUresult status = CUDA_ERROR_NOT_READY;
    for (int waited = 0; status == CUDA_ERROR_NOT_READY && waited < PATIENCE_MILLISECONDS;
         waited++) {
        usleep(1000);
        status = cuStreamQuery(CU_STREAM_LEGACY);
    }
    OK(status);
    expect_host_bytes(result, BYTES, 1);
}

TEST(a_non_blocking_stream_waits_only_for_events)
{
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent legacy = new_event();
    CUevent own = new_event();
    close_gate(CU_STREAM_LEGACY);
    OK(cuEventRecord(legacy, CU_STREAM_LEGACY));
    OK(cuEventRecord(own, stream));
    OK(poll_event(own));
    OK(cuStreamWaitEvent(stream, legacy, 0));
    OK(cuEventDestroy(legacy));
    expect_behind_gate(own, stream);
}

TEST(a_destroyed_streams_work_still_runs)
{
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    const CUdeviceptr buffer = new_device_buffer(BYTES, 0);
    OK(cuMemsetD8Async(buffer, 1, BYTES, stream));
    OK(cuStreamDestroy(stream));
    OK(cuCtxSynchronize());
    expect_device_bytes(buffer, BYTES, 1);
}

TEST(host_functions_run_without_further_calls)
{
    gate_is_open = false;
    OK(cuLaunchHostFunc(new_stream(CU_STREAM_NON_BLOCKING), open_gate, NULL));
    wait_at_gate(NULL);
    assert_true(gate_is_open);
}

TEST(only_recorded_timing_events_tell_time)
{
    CUevent start;
    CUevent end;
    float milliseconds;
    OK(cuEventCreate(&start, CU_EVENT_DEFAULT));
    OK(cuEventCreate(&end, CU_EVENT_DEFAULT));
    EXPECT(CUDA_ERROR_INVALID_HANDLE, cuEventElapsedTime(&milliseconds, start, end));
    OK(cuEventRecord(start, NULL));
    OK(cuEventSynchronize(start));
    usleep(20000);
    OK(cuEventRecord(end, NULL));
    OK(cuEventSynchronize(end));
    OK(cuEventElapsedTime(&milliseconds, start, end));
    assert_true(milliseconds > 10);
}

/* Returns NULL if all went well: cmocka's assertions are for one thread. */
static void *fill_and_check(void *context)
{
    bool good = cuCtxSetCurrent(context) == CUDA_SUCCESS;
    for (unsigned round = 0; good && round < ROUNDS; round++) {
        CUdeviceptr buffer;
        unsigned seen;
        good = cuMemAlloc(&buffer, BYTES) == CUDA_SUCCESS &&
               cuMemsetD32Async(buffer, round, 1, CU_STREAM_PER_THREAD) == CUDA_SUCCESS &&
               cuMemcpyDtoH(&seen, buffer, sizeof seen) == CUDA_SUCCESS && seen == round &&
               cuMemFree(buffer) == CUDA_SUCCESS;
    }
    return good ? NULL : context;
}

TEST(threads_share_a_context)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        OK(pthread_create(&threads[i], NULL, fill_and_check, *state));
    }
    for (int i = 0; i < THREADS; i++) {
        void *failure;
        OK(pthread_join(threads[i], &failure));
        assert_null(failure);
    }
}

int test_streams(void)
{
    const struct CMUnitTest streams[] = {
        IN_CONTEXT(idle_streams_and_new_events_are_ready),
        IN_CONTEXT(lower_numbers_are_greater_priorities_and_are_clamped),
        IN_CONTEXT(polling_finishes_a_streams_work_in_order),
        IN_CONTEXT(the_legacy_stream_and_blocking_ones_wait_for_each_other),
        IN_CONTEXT(a_bare_query_of_the_legacy_stream_covers_its_own_work),
        IN_CONTEXT(a_non_blocking_stream_waits_only_for_events),
        IN_CONTEXT(a_destroyed_streams_work_still_runs),
        IN_CONTEXT(host_functions_run_without_further_calls),
        IN_CONTEXT(only_recorded_timing_events_tell_time),
        IN_CONTEXT(threads_share_a_context),
    };
    return cmocka_run_group_tests(streams, NULL, NULL);
}
