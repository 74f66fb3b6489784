/* What a graph holds, what its capture forbids, and what that leaves to a library in the process.
 */
#include "conformance.h"
#include "support.h"

#include <pthread.h>
#include <string.h>

enum {
    BYTES = 4096,
};

static CUstream begin_capture(unsigned stream_flags)
{
    CUstream stream = new_stream(stream_flags);
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    return stream;
}

static CUresult end_capture(CUstream stream)
{
    CUgraph graph;
    const CUresult result = cuStreamEndCapture(stream, &graph);
    return result == CUDA_SUCCESS ? cuGraphDestroy(graph) : result;
}

/* Returns the previous one. */
static CUstreamCaptureMode set_mode(CUstreamCaptureMode mode)
{
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    return mode;
}

typedef struct {
    CUcontext context;
    CUevent event;
    CUstreamCaptureMode mode;
    CUresult result;
} query_t;

static void *make_query(void *argument)
{
    query_t *query = argument;
    const bool ready = cuCtxSetCurrent(query->context) == CUDA_SUCCESS &&
                       cuThreadExchangeStreamCaptureMode(&query->mode) == CUDA_SUCCESS;
    query->result = ready ? cuEventQuery(query->event) : CUDA_ERROR_UNKNOWN;
    return NULL;
}

static CUresult query_on_another_thread(query_t query)
{
    pthread_t thread;
    OK(pthread_create(&thread, NULL, make_query, &query));
    OK(pthread_join(thread, NULL));
    return query.result;
}

TEST(the_mode_is_exchanged_without_a_context)
{
    EXPECT(CU_STREAM_CAPTURE_MODE_GLOBAL, set_mode(CU_STREAM_CAPTURE_MODE_RELAXED));
    EXPECT(CU_STREAM_CAPTURE_MODE_RELAXED, set_mode(CU_STREAM_CAPTURE_MODE_GLOBAL));
}

TEST(another_thread_may_query_events_only_in_relaxed_mode)
{
    query_t query = {*state, new_event(), .mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    OK(cuEventRecord(query.event, CU_STREAM_LEGACY));
    OK(cuEventSynchronize(query.event));
    CUstream captured = begin_capture(CU_STREAM_NON_BLOCKING);
    OK(query_on_another_thread(query));
    OK(end_capture(captured));

    query.mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    captured = begin_capture(CU_STREAM_NON_BLOCKING);
    EXPECT(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, query_on_another_thread(query));
    EXPECT(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, end_capture(captured));
}

TEST(in_relaxed_mode_a_thread_allocates_loads_launches_and_waits)
{
    CUstream captured = begin_capture(CU_STREAM_NON_BLOCKING);
    CUstreamCaptureStatus status;
    EXPECT(CU_STREAM_CAPTURE_MODE_GLOBAL, set_mode(CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cuStreamIsCapturing(CU_STREAM_LEGACY, &status));
    OK(cuStreamQuery(CU_STREAM_LEGACY));
    const CUdeviceptr buffer = new_device_buffer(BYTES, 1);
    unsigned char *result = new_pinned_buffer(BYTES, 0);
    CUstream own = new_stream(CU_STREAM_NON_BLOCKING);
    OK(launch_copy(load_kernel("combine_sum_u8"), (CUdeviceptr)result, buffer, BYTES, own));
    OK(cuStreamSynchronize(own));
    expect_host_bytes(result, BYTES, 1);
    OK(cuMemFree(buffer));
    OK(cuMemFreeHost(result));
    EXPECT(CU_STREAM_CAPTURE_MODE_RELAXED, set_mode(CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(end_capture(captured));
}

TEST(a_blocking_streams_capture_closes_the_legacy_stream_even_in_relaxed_mode)
{
    CUstreamCaptureStatus status;
    CUstream captured = begin_capture(CU_STREAM_DEFAULT);
    set_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    EXPECT(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, cuStreamIsCapturing(CU_STREAM_LEGACY, &status));
    OK(cuStreamIsCapturing(captured, &status));
    EXPECT(CU_STREAM_CAPTURE_STATUS_ACTIVE, status);
    EXPECT(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, cuStreamQuery(CU_STREAM_LEGACY));
    set_mode(CU_STREAM_CAPTURE_MODE_GLOBAL);
    EXPECT(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, end_capture(captured));
}

TEST(a_new_blocking_stream_then_still_follows_the_legacy_streams_earlier_work)
{
    CUevent event = new_event();
    close_gate(CU_STREAM_LEGACY);
    CUstream captured = begin_capture(CU_STREAM_DEFAULT);
    set_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstream follower = new_stream(CU_STREAM_DEFAULT);
    OK(cuEventRecord(event, follower));
    OK(cuStreamDestroy(follower));
    CUstream own = new_stream(CU_STREAM_NON_BLOCKING);
    OK(cuStreamWaitEvent(own, event, 0));
    expect_behind_gate(event, own);
    set_mode(CU_STREAM_CAPTURE_MODE_GLOBAL);
    OK(end_capture(captured));
}

static CUgraphExec instantiate(CUstream captured)
{
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamEndCapture(captured, &graph));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cuGraphDestroy(graph));
    return executable;
}

TEST(a_graph_runs_its_copies_and_kernels_in_order_at_each_launch_and_not_before)
{
    CUfunction kernel = load_kernel("combine_sum_u8");
    unsigned char *input = new_pinned_buffer(BYTES, 1);
    unsigned char *result = new_pinned_buffer(BYTES, 0);
    const CUdeviceptr first = new_device_buffer(BYTES, 0);
    const CUdeviceptr second = new_device_buffer(BYTES, 0);
    OK(cuCtxSynchronize());
    CUstream captured = begin_capture(CU_STREAM_NON_BLOCKING);
    OK(cuMemcpyAsync(first, (CUdeviceptr)input, BYTES, captured));
    OK(launch_copy(kernel, second, first, BYTES, captured));
    OK(cuMemsetD8Async(first, 9, BYTES, captured));
    OK(cuMemcpyAsync((CUdeviceptr)result, second, BYTES, captured));
    CUgraphExec graph = instantiate(captured);
    OK(cuCtxSynchronize());
    expect_host_bytes(result, BYTES, 0);

    CUstream other = new_stream(CU_STREAM_NON_BLOCKING);
    for (unsigned char value = 2; value < 5; value++) {
        memset(input, value, BYTES);
        OK(cuGraphLaunch(graph, other));
        OK(cuStreamSynchronize(other));
        expect_host_bytes(result, BYTES, value);
    }
    expect_device_bytes(first, BYTES, 9);
    OK(cuGraphExecDestroy(graph));
}

TEST(a_launch_follows_its_stream_and_outlasts_its_graph)
{
    const CUdeviceptr buffer = new_device_buffer(BYTES, 0);
    CUevent event = new_event();
    OK(cuCtxSynchronize());
    CUstream stream = begin_capture(CU_STREAM_NON_BLOCKING);
    OK(cuMemsetD8Async(buffer, 1, BYTES, stream));
    CUgraphExec graph = instantiate(stream);
    close_gate(stream);
    OK(cuGraphLaunch(graph, stream));
    OK(cuGraphExecDestroy(graph));
    expect_behind_gate(event, stream);
    expect_device_bytes(buffer, BYTES, 1);
}

TEST(a_captured_stream_tells_its_context)
{
    CUcontext context;
    CUstream captured = begin_capture(CU_STREAM_NON_BLOCKING);
    OK(cuStreamGetCtx(captured, &context));
    assert_ptr_equal(context, *state);
    OK(end_capture(captured));
}

int test_capture(void)
{
    const struct CMUnitTest capture[] = {
        cmocka_unit_test(the_mode_is_exchanged_without_a_context),
        IN_CONTEXT(a_graph_runs_its_copies_and_kernels_in_order_at_each_launch_and_not_before),
        IN_CONTEXT(a_launch_follows_its_stream_and_outlasts_its_graph),
        IN_CONTEXT(a_captured_stream_tells_its_context),
        IN_CONTEXT(another_thread_may_query_events_only_in_relaxed_mode),
        IN_CONTEXT(in_relaxed_mode_a_thread_allocates_loads_launches_and_waits),
        IN_CONTEXT(a_blocking_streams_capture_closes_the_legacy_stream_even_in_relaxed_mode),
        IN_CONTEXT(a_new_blocking_stream_then_still_follows_the_legacy_streams_earlier_work),
    };
    return cmocka_run_group_tests(capture, NULL, NULL);
}
