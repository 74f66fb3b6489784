/* gpuring as a guest in a program that uses CUDA in its own ways, or not at all. */
#include <pthread.h>

#include "trial.h"

enum {
    SHORT = 3, /* is staged */
    LONG = 50000
};

static buffer_t create_ints(int ordinal, memory_t memory, int count)
{
    buffer_t buffer = buffer_create_on(ordinal, memory, (size_t)count * sizeof(int32_t), 0);
    buffer_upload(&buffer);
    return buffer;
}

/* Leaves the fill queued on the current context's legacy stream. */
static void queue_fill(const buffer_t *buffer, unsigned value)
{
    CUDA_OK(cuMemsetD32Async((CUdeviceptr)buffer->data, value, buffer->bytes / sizeof value,
                             CU_STREAM_LEGACY));
}

static void expect_ints(buffer_t *buffer, int32_t value)
{
    for (size_t i = 0; i < buffer->bytes / sizeof value; i++) {
        ((int32_t *)buffer->expected)[i] = value;
    }
    buffer_check_and_free(buffer);
}

static void sum_in_place(void *data, int count, form_t form)
{
    MPI_Request request;
    if (form == BLOCKING) {
        MPI_Allreduce(MPI_IN_PLACE, data, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        return;
    }
    MPI_Iallreduce(MPI_IN_PLACE, data, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* A thread that captures a graph in global mode, from begin_capture to end_capture. */
static struct {
    unsigned stream_flags;
    pthread_t thread;
    pthread_barrier_t turn;
    CUresult result;
} capture;

static void *capture_graph(void *context)
{
    CUstream stream;
    CUgraph graph;
    CUDA_OK(cuCtxSetCurrent(context));
    CUDA_OK(cuStreamCreate(&stream, capture.stream_flags));
    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    pthread_barrier_wait(&capture.turn);
    pthread_barrier_wait(&capture.turn);
    capture.result = cuStreamEndCapture(stream, &graph);
    if (capture.result == CUDA_SUCCESS) {
        CUDA_OK(cuGraphDestroy(graph));
    }
    CUDA_OK(cuStreamDestroy(stream));
    return NULL;
}

static void begin_capture(void)
{
    CUcontext context;
    CUDA_OK(cuCtxGetCurrent(&context));
    EXPECT(pthread_barrier_init(&capture.turn, NULL, 2) == 0 &&
               pthread_create(&capture.thread, NULL, capture_graph, context) == 0,
           "no thread");
    pthread_barrier_wait(&capture.turn);
}

static void end_capture(void)
{
    pthread_barrier_wait(&capture.turn);
    pthread_join(capture.thread, NULL);
    pthread_barrier_destroy(&capture.turn);
    EXPECT(capture.result == CUDA_SUCCESS, "the capture ended with error %d", capture.result);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    CUDA_OK(cuThreadExchangeStreamCaptureMode(&mode));
    EXPECT(mode == CU_STREAM_CAPTURE_MODE_GLOBAL, "the thread's capture mode has changed");
}

/* The very first call loads the kernels and makes the pools during a capture. */
static void another_thread_captures(void)
{
    const memory_t kinds[] = {POOL, DEVICE, MANAGED};
    use_gpu(world_rank);
    for (int i = 0; i < 4 * FORM_COUNT; i++) {
        capture.stream_flags = i % 2 == 0 ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT;
        for (int kind = 0; kind < COUNT_OF(kinds); kind++) {
            run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, i / 2 % 2 == 0 ? LONG : SHORT,
                                .form = (form_t)(i / 4), .input = kinds[kind],
                                .output = kinds[kind], .before = begin_capture,
                                .after = end_capture});
        }
    }
}

static void fill_precedes_a_blocking_capture(void)
{
    use_gpu(world_rank);
    capture.stream_flags = CU_STREAM_DEFAULT;
    for (int i = 0; i < 4; i++) {
        const int count = i % 2 == 0 ? LONG : SHORT;
        buffer_t buffer = create_ints(world_rank, DEVICE, count);
        queue_fill(&buffer, 3);
        begin_capture();
        sum_in_place(buffer.data, count, i < 2 ? BLOCKING : NONBLOCKING);
        end_capture();
        expect_ints(&buffer, 3 * world_size);
    }
}

/* One datatype reaches both buffers. The second is filled on the current GPU, and broadcast. */
static void bcast_scattered(memory_t second_memory, int second_gpu, bool captures)
{
    buffer_t first = create_ints(world_rank + 1, DEVICE, LONG);
    buffer_t second = create_ints(second_gpu, second_memory, LONG);
    MPI_Aint addresses[] = {(MPI_Aint)first.data, (MPI_Aint)second.data};
    MPI_Datatype both;
    MPI_Type_create_hindexed_block(2, LONG, addresses, MPI_INT, &both);
    MPI_Type_commit(&both);
    queue_fill(&second, 7 + (unsigned)world_rank);
    if (captures) {
        begin_capture();
    }
    MPI_Bcast(MPI_BOTTOM, 1, both, 0, MPI_COMM_WORLD);
    if (captures) {
        end_capture();
    }
    MPI_Type_free(&both);
    CUDA_OK(cuCtxSynchronize());
    buffer_check_and_free(&first);
    expect_ints(&second, 7);
}

static void scattered_buffer_during_a_capture(void)
{
    use_gpu(world_rank);
    capture.stream_flags = CU_STREAM_DEFAULT;
    bcast_scattered(DEVICE, world_rank, true);
}

static void own_thread_captures(void)
{
    CUstream stream;
    CUgraph graph;
    use_gpu(world_rank);
    buffer_t buffer = create_ints(world_rank, DEVICE, LONG);
    queue_fill(&buffer, 2);
    CUDA_OK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    sum_in_place(buffer.data, LONG, BLOCKING);
    CUDA_OK(cuStreamEndCapture(stream, &graph));
    CUDA_OK(cuGraphDestroy(graph));
    CUDA_OK(cuStreamDestroy(stream));
    expect_ints(&buffer, 2 * world_size);
}

/* As in a program that allocates before it chooses its GPU. */
static void managed_memory_follows_the_caller(void)
{
    use_gpu(world_rank);
    for (int i = 0; i < 4; i++) {
        const int count = i % 2 == 0 ? LONG : SHORT;
        buffer_t buffer = create_ints(world_rank + 2, MANAGED, count);
        queue_fill(&buffer, 5);
        sum_in_place(buffer.data, count, i < 2 ? BLOCKING : NONBLOCKING);
        CUDA_OK(cuCtxSynchronize());
        expect_ints(&buffer, 5 * world_size);
    }
    bcast_scattered(MANAGED, world_rank + 2, false);
}

/* The driver calls them host memory, but the CPU must not touch them. */
static void host_pages_belong_to_the_gpu(void)
{
    const memory_t others[] = {HOST_PAGES, DEVICE, HOST};
    use_gpu(world_rank);
    for (int i = 0; i < 2 * FUNCTION_COUNT; i++) {
        const memory_t other = others[i % COUNT_OF(others)];
        run_trial((trial_t){(function_t)(i / 2), MPI_COMM_WORLD, i % 2 == 0 ? LONG : SHORT,
                            .form = (form_t)(i / 4 % FORM_COUNT),
                            .input = world_rank == 0 ? HOST_PAGES : other,
                            .output = world_rank == 0 ? other : HOST_PAGES});
    }
    bcast_scattered(HOST_PAGES, world_rank, false);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {
        {"another_thread_captures", another_thread_captures},
        {"fill_precedes_a_blocking_capture", fill_precedes_a_blocking_capture},
        {"scattered_buffer_during_a_capture", scattered_buffer_during_a_capture},
        {"own_thread_captures", own_thread_captures},
        {"managed_memory_follows_the_caller", managed_memory_follows_the_caller},
        {"host_pages_belong_to_the_gpu", host_pages_belong_to_the_gpu},
    };
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
