/* Which of the program's GPU work a call follows, and what it does until that has finished. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "trial.h"

enum {
    SHORT = 8,     /* staged */
    MEDIUM = 5000, /* one launch */
    LONG = 1 << 20,
    PATIENCE_MILLISECONDS = 60000,
};

static atomic_bool gate_is_open;

static void wait_at_gate(void *unused)
{
    (void)unused;
    for (int waited = 0; !gate_is_open; waited++) {
        EXPECT(waited < PATIENCE_MILLISECONDS, "a call has waited for the stream at the gate");
        usleep(1000);
    }
}

static void close_gate(CUstream stream)
{
    gate_is_open = false;
    CUDA_OK(cuLaunchHostFunc(stream, wait_at_gate, NULL));
}

static CUstream new_stream(void)
{
    CUstream stream;
    CUDA_OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

/* It holds zeros, and then what the stream has yet to write. */
static buffer_t filled_by(CUstream stream, int count, bool behind_gate)
{
    buffer_t buffer = buffer_create(DEVICE, (size_t)count * sizeof(int32_t), 0);
    memset(buffer.expected, 0, buffer.bytes);
    buffer_upload(&buffer);
    CUDA_OK(cuStreamSynchronize(NULL));
    if (behind_gate) {
        close_gate(stream);
    }
    CUDA_OK(cuMemsetD32Async((CUdeviceptr)buffer.data, 1U + world_rank, count, stream));
    for (int i = 0; i < count; i++) {
        ((int32_t *)buffer.expected)[i] = world_size * (world_size + 1) / 2;
    }
    return buffer;
}

static int sum(const buffer_t *buffer, MPI_Comm comm, MPI_Request *request)
{
    const int count = (int)(buffer->bytes / sizeof(int32_t));
    return request == NULL
               ? MPI_Allreduce(MPI_IN_PLACE, buffer->data, count, MPI_INT, MPI_SUM, comm)
               : MPI_Iallreduce(MPI_IN_PLACE, buffer->data, count, MPI_INT, MPI_SUM, comm, request);
}

static MPI_Info naming(const char *text)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "gpuring_stream", text);
    return info;
}

static void name_stream(MPI_Comm comm, const char *text)
{
    MPI_Info info = naming(text);
    MPI_Comm_set_info(comm, info);
    MPI_Info_free(&info);
}

static bool shows_key(MPI_Comm comm)
{
    MPI_Info info;
    int keys;
    bool is_there = false;
    MPI_Comm_get_info(comm, &info);
    MPI_Info_get_nkeys(info, &keys);
    for (int i = 0; i < keys; i++) {
        char key[MPI_MAX_INFO_KEY + 1];
        MPI_Info_get_nthkey(info, i, key);
        is_there |= strcmp(key, "gpuring_stream") == 0;
    }
    MPI_Info_free(&info);
    return is_there;
}

/* The default stream is held up throughout, and the named one has the input to write. */
static void sum_beside_the_default_stream(MPI_Comm comm, CUstream stream)
{
    const int counts[] = {SHORT, MEDIUM, LONG};
    for (int i = 0; i < 2 * COUNT_OF(counts); i++) {
        buffer_t buffer = filled_by(stream, counts[i / 2], false);
        close_gate(NULL);
        MPI_Request request = MPI_REQUEST_NULL;
        sum(&buffer, comm, i % 2 == 0 ? NULL : &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        gate_is_open = true;
        buffer_check_and_free(&buffer);
    }
}

static void named_stream(void)
{
    run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, LONG, .input = DEVICE, .output = DEVICE});
    EXPECT(!shows_key(MPI_COMM_WORLD), "a key that nobody has set shows");
    CUstream streams[] = {new_stream(), new_stream()};
    char text[64];
    snprintf(text, sizeof text, "%p", (void *)streams[0]);
    MPI_Info info = naming(text);
    MPI_Comm comm;
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
    MPI_Info_free(&info);
    EXPECT(shows_key(comm), "the key does not show");
    sum_beside_the_default_stream(comm, streams[0]);

    snprintf(text, sizeof text, "%llu ", (unsigned long long)(uintptr_t)streams[1]);
    name_stream(comm, text);
    sum_beside_the_default_stream(comm, streams[1]);

    const char *const defaults[] = {"0", "(nil)", "0x1"};
    for (int i = 0; i < COUNT_OF(defaults); i++) {
        name_stream(comm, defaults[i]);
        buffer_t buffer = filled_by(NULL, MEDIUM, false);
        sum(&buffer, comm, NULL);
        buffer_check_and_free(&buffer);
    }
    MPI_Comm_free(&comm);
}

static void expect_refusal(const char *text, const char *cause)
{
    MPI_Comm comm = forgiving_comm();
    buffer_t buffer = filled_by(NULL, SHORT, false);
    name_stream(comm, text);
    run_trial((trial_t){ALLREDUCE, comm, .count = MEDIUM});
    expect_error(sum(&buffer, comm, NULL), cause);
    buffer_free(&buffer);
    MPI_Comm_free(&comm);
}

/* With two GPUs. */
static void bad_streams(void)
{
    const char *const texts[] = {"compute", "3", "-1", "0x", "0x7f00zz", "99999999999999999999"};
    for (int i = 0; i < COUNT_OF(texts); i++) {
        expect_refusal(texts[i], "must be a CUDA stream's handle");
    }
    char text[64];
    use_gpu(world_rank + 1);
    snprintf(text, sizeof text, "%p", (void *)new_stream());
    use_gpu(world_rank);
    expect_refusal(text, "belongs to another GPU");
}

/* Only rank 0 captures, and then makes the call again. */
static void captured_stream(void)
{
    use_gpu(world_rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD,
                            MPI_ERRORS_RETURN); /* Open MPI 5's MPI_Start raises there */
    MPI_Comm comm = forgiving_comm();
    CUstream stream = new_stream();
    char text[64];
    snprintf(text, sizeof text, "%p", (void *)stream);
    name_stream(comm, text);
    const int counts[] = {SHORT, LONG};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        buffer_t buffer = filled_by(stream, counts[i], false);
        MPI_Request persistent;
        INIT(Bcast)(buffer.data, counts[i], MPI_INT, 0, comm, MPI_INFO_NULL, &persistent);
        if (world_rank == 0) {
            CUgraph graph;
            MPI_Request request;
            CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
            expect_error(sum(&buffer, comm, NULL), "is being captured");
            expect_error(sum(&buffer, comm, &request), "is being captured");
            expect_error(MPI_Start(&persistent), "is being captured");
            CUDA_OK(cuStreamEndCapture(stream, &graph));
            CUDA_OK(cuGraphDestroy(graph));
        }
        EXPECT(sum(&buffer, comm, NULL) == MPI_SUCCESS && MPI_Start(&persistent) == MPI_SUCCESS &&
                   MPI_Wait(&persistent, MPI_STATUS_IGNORE) == MPI_SUCCESS,
               "the refusal has spoilt the communicator");
        MPI_Request_free(&persistent);
        buffer_check_and_free(&buffer);
    }
    MPI_Comm_free(&comm);
}

/* On two ranks, without the thread. Rank 1 can launch only if rank 0's start has told it where to.
 */
static void start_queues_behind_the_program(void)
{
    run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, LONG, .input = DEVICE, .output = DEVICE});
    buffer_t buffer = filled_by(NULL, LONG, true);
    MPI_Request request;
    if (world_rank == 1) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    const uint64_t launches = device_counter("launches");
    sum(&buffer, MPI_COMM_WORLD, &request);
    if (world_rank == 0) {
        MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        EXPECT(device_counter("launches") > launches, "the start has queued nothing");
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    gate_is_open = true;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    buffer_check_and_free(&buffer);
}

/* On two ranks. Only rank 0 starts, so it can launch nothing yet. */
static buffer_t start_on_rank_0(MPI_Comm comm, MPI_Request *request)
{
    run_trial((trial_t){ALLREDUCE, comm, LONG, .input = DEVICE, .output = DEVICE});
    buffer_t buffer = filled_by(NULL, LONG, false);
    if (world_rank == 0) {
        sum(&buffer, comm, request);
    }
    return buffer;
}

/* While rank 0 is outside MPI, so that all of its launches are the thread's. */
static void start_on_rank_1(buffer_t *buffer, MPI_Comm comm, MPI_Request *request)
{
    meet_outside_mpi();
    if (world_rank == 1) {
        sum(buffer, comm, request);
    }
}

/* Rank 0 captures until rank 1 has its result. */
static void thread_spoils_no_capture(void)
{
    use_gpu(world_rank);
    CUstream stream;
    MPI_Request request;
    CUDA_OK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    buffer_t buffer = start_on_rank_0(MPI_COMM_WORLD, &request);
    const uint64_t launches = device_counter("launches");
    if (world_rank == 0) {
        CUDA_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    }
    start_on_rank_1(&buffer, MPI_COMM_WORLD, &request);
    if (world_rank == 0) {
        meet_outside_mpi();
        EXPECT(device_counter("launches") > launches, "the thread has launched nothing");
        CUgraph graph;
        CUDA_OK(cuStreamEndCapture(stream, &graph));
        CUDA_OK(cuGraphDestroy(graph));
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    meet_if(world_rank == 1);
    buffer_check_and_free(&buffer);
}

static void await_failure(void)
{
    for (int waited = 0; device_counter("failures") == 0; waited++) {
        EXPECT(waited < PATIENCE_MILLISECONDS, "the thread has done nothing");
        usleep(1000);
    }
}

static void thread_meets_an_error(void)
{
    int (*fail)(const char *) = (__typeof__(fail))dlsym(RTLD_DEFAULT, "gpuring_sim_fail");
    EXPECT(fail != NULL, "this needs the software device");
    MPI_Comm comm = forgiving_comm();
    MPI_Request request;
    buffer_t buffer = start_on_rank_0(comm, &request);
    if (world_rank == 0) {
        fail("cuEventRecord");
    }
    start_on_rank_1(&buffer, comm, &request);
    if (world_rank == 0) {
        await_failure();
        fail("");
    }
    expect_error(MPI_Wait(&request, MPI_STATUS_IGNORE), "cuEventRecord failed");
    buffer_free(&buffer);
    MPI_Comm_free(&comm);
}

/* The stream is that of the receive buffer's GPU, also for blocks that only the other buffer has.
 */
static void exchange_on_two_gpus(int there, int back, MPI_Comm comm)
{
    set_context("%d ints one way and %d the other", there, back);
    const int peer = 1 - world_rank;
    int sent[2] = {0};
    int received[2] = {0};
    sent[peer] = world_rank == 0 ? there : back;
    received[peer] = world_rank == 0 ? back : there;
    buffer_t input = buffer_create_on(world_rank + 2, DEVICE, sizeof(int32_t) * 9000, 0);
    buffer_t output = buffer_create(DEVICE, input.bytes, 0);
    for (int i = 0; i < sent[peer]; i++) {
        ((int32_t *)input.expected)[i] = value_at(world_rank, (size_t)i);
    }
    buffer_upload(&input);
    buffer_upload(&output);
    CUDA_OK(cuCtxSynchronize());
    const int places[2] = {0};
    MPI_Alltoallv(input.data, sent, places, MPI_INT, output.data, received, places, MPI_INT, comm);
    for (int i = 0; i < received[peer]; i++) {
        ((int32_t *)output.expected)[i] = value_at(peer, (size_t)i);
    }
    buffer_check_and_free(&input);
    buffer_check_and_free(&output);
}

static void buffers_on_two_gpus(void)
{
    EXPECT(world_size == 2, "run this on two ranks");
    use_gpu(world_rank);
    char text[64];
    snprintf(text, sizeof text, "%p", (void *)new_stream());
    MPI_Comm comm = fresh_comm();
    name_stream(comm, text);
    exchange_on_two_gpus(10, 9000, comm);
    exchange_on_two_gpus(9000, 0, comm);
    exchange_on_two_gpus(0, 10, comm);
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"named_stream", named_stream},
                            {"buffers_on_two_gpus", buffers_on_two_gpus},
                            {"bad_streams", bad_streams},
                            {"captured_stream", captured_stream},
                            {"start_queues_behind_the_program", start_queues_behind_the_program},
                            {"thread_spoils_no_capture", thread_spoils_no_capture},
                            {"thread_meets_an_error", thread_meets_an_error}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
