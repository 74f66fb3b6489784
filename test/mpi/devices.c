/* Memory kinds, contexts and streams. */
#include <stdatomic.h>
#include <unistd.h>

#include "trial.h"

static void ranks_differ_in_memory(void)
{
    for (int parity = 0; parity < 2; parity++) {
        const memory_t memory = world_rank % 2 == parity ? HOST : DEVICE;
        for (int shift = 0; shift <= 20; shift += 20) {
            run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, 1 << shift, .input = memory,
                                .output = memory});
            run_trial((trial_t){BCAST, MPI_COMM_WORLD, 1 << shift, parity, .output = memory});
        }
    }
}

static void buffers_differ_in_memory(void)
{
    const int counts[] = {1, 300000};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, counts[i],
                            .input = world_rank == 0 ? DEVICE : HOST,
                            .output = world_rank == 0 ? HOST : DEVICE});
    }
}

static void gpu_is_chosen_late(void)
{
    int count;
    const CUresult before = cuDeviceGetCount(&count); /* pml/ucx starts it by itself */
    run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, 1, .input = HOST});
    EXPECT(cuDeviceGetCount(&count) == before, "a small host call started CUDA");
    run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, 100000, .input = HOST});
    EXPECT(device_counter("contexts") == 0, "a host call made a context");

    use_gpu(world_rank + 1);
    run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, 100000, .input = DEVICE, .output = DEVICE});
    EXPECT(device_counter("launches") > 0, "no kernel ran");
    EXPECT(device_counter("contexts") == 1, "there is a context on another GPU");
}

static void ranks_share_a_gpu(void)
{
    use_gpu(0);
    for (function_t function = 0; function < FUNCTION_COUNT; function++) {
        run_trial((trial_t){function, MPI_COMM_WORLD, 200000, .input = DEVICE, .output = DEVICE});
    }
}

enum {
    COUNT = 50000
};

static buffer_t filled(int32_t value)
{
    buffer_t buffer = buffer_create(DEVICE, COUNT * sizeof value, 0);
    for (int i = 0; i < COUNT; i++) {
        ((int32_t *)buffer.expected)[i] = value;
    }
    buffer_upload(&buffer);
    return buffer;
}

static void expect_and_free(buffer_t *buffer, int count, int32_t value)
{
    for (int i = 0; i < count; i++) {
        ((int32_t *)buffer->expected)[i] = value;
    }
    buffer_check_and_free(buffer);
}

static void fill_is_still_queued(void)
{
    const int counts[] = {COUNT, 1, COUNT};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        buffer_t buffer = filled(-1);
        CUDA_OK(cuMemsetD32Async((CUdeviceptr)buffer.data, 3, (size_t)counts[i], NULL));
        MPI_Allreduce(MPI_IN_PLACE, buffer.data, counts[i], MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        expect_and_free(&buffer, counts[i], 3 * world_size);
    }
}

/* The buffers are on two GPUs, and the current context is a third GPU's, or none. */
static void context_is_left_alone(void)
{
    for (int round = 0; round < 4; round++) {
        const int count = round < 2 ? COUNT : 1;
        use_gpu(world_rank);
        buffer_t input = filled(2);
        use_gpu(world_rank + 1);
        buffer_t output = filled(0);
        use_gpu(world_rank + 2);
        CUcontext before;
        CUcontext after;
        if (round % 2 == 1) {
            CUDA_OK(cuCtxSetCurrent(NULL));
        }
        CUDA_OK(cuCtxGetCurrent(&before));
        MPI_Allreduce(input.data, output.data, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        CUDA_OK(cuCtxGetCurrent(&after));
        EXPECT(before == after, "the current context has changed");
        use_gpu(world_rank + 1);
        expect_and_free(&output, count, 2 * world_size);
        use_gpu(world_rank);
        expect_and_free(&input, 0, 0);
    }
}

static void every_kind_of_allocation(void)
{
    const memory_t kinds[] = {DEVICE, POOL, VMM, MANAGED, PINNED};
    for (int i = 0; i < 3 * FUNCTION_COUNT; i++) {
        run_trial((trial_t){(function_t)(i / 3), MPI_COMM_WORLD, i % 3 == 0 ? 3 : COUNT,
                            .form = (form_t)(i / 2 % FORM_COUNT),
                            .input = kinds[(world_rank + i) % COUNT_OF(kinds)],
                            .output = kinds[(world_rank + i + i % 2) % COUNT_OF(kinds)]});
    }
}

static void expect_no_context(void)
{
    CUcontext current;
    CUDA_OK(cuCtxGetCurrent(&current));
    EXPECT(current == NULL, "the thread has been given a context");
}

static void drop_context(void)
{
    CUDA_OK(cuCtxSetCurrent(NULL));
}

/* Each thread has its buffers on another GPU. */
static void *reduce_without_context(void *comm)
{
    for (int round = 0; round < 6; round++) {
        use_gpu(world_rank + MPI_Comm_c2f(*(MPI_Comm *)comm));
        run_trial((trial_t){ALLREDUCE, *(MPI_Comm *)comm, round < 3 ? COUNT : 2,
                            .form = (form_t)(round % FORM_COUNT), .input = DEVICE, .output = DEVICE,
                            .before = drop_context, .after = expect_no_context});
    }
    return NULL;
}

static void threads_without_context(void)
{
    run_on_threads(reduce_without_context);
}

static void reduce_locally(memory_t from, memory_t to, int other_gpu, int count)
{
    set_context("reduce_local of %d from memory %d to %d, %d GPUs on", count, from, to, other_gpu);
    buffer_t in = buffer_create_on(world_rank, from, (size_t)count * sizeof(int), 4);
    buffer_t inout = buffer_create_on(world_rank + other_gpu, to, (size_t)count * sizeof(int), 0);
    for (size_t i = 0; i < (size_t)count; i++) {
        ((int *)in.expected)[i] = value_at(1, i);
        ((int *)inout.expected)[i] = value_at(2, i);
    }
    buffer_upload(&in);
    buffer_upload(&inout);
    const uint64_t launches = device_counter("launches");
    const uint64_t downloaded = device_counter("d2h_bytes");
    MPI_Reduce_local(in.data, inout.data, count, MPI_INT, MPI_SUM);
    EXPECT(device_counter("launches") > launches, "no kernel ran");
    EXPECT(to == HOST || device_counter("d2h_bytes") == downloaded, "data went to the host");
    for (size_t i = 0; i < (size_t)count; i++) {
        ((int *)inout.expected)[i] += value_at(1, i);
    }
    buffer_check_and_free(&in);
    buffer_check_and_free(&inout);
}

static void reduce_local_is_a_kernel(void)
{
    const int counts[] = {1, 1500000};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        reduce_locally(DEVICE, DEVICE, 0, counts[i]);
        reduce_locally(DEVICE, DEVICE, 1, counts[i]);
        reduce_locally(HOST, DEVICE, 0, counts[i]);
        reduce_locally(DEVICE, HOST, 0, counts[i]);
    }
}

/* The second round has new contexts, and the last reset comes before MPI_Finalize. */
static void device_is_reset(void)
{
    for (int round = 0; round < 2; round++) {
        use_gpu(world_rank);
        run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, COUNT, .input = DEVICE, .output = DEVICE});
        CUdevice device;
        CUDA_OK(cuCtxGetDevice(&device));
        MPI_Barrier(MPI_COMM_WORLD);
        CUDA_OK(cuDevicePrimaryCtxReset(device));
    }
}

static volatile int token;
static atomic_bool token_came_in_time;

static void await_token(void *unused)
{
    (void)unused;
    for (int turn = 0; token == 0 && turn < 60000; turn++) {
        usleep(1000);
    }
    token_came_in_time = token != 0;
}

/* A staged call's start waits for the default stream, which waits for a message to rank 0. */
static void stream_waits_for_a_message(void)
{
    run_t *run = trial_prepare((trial_t){ALLREDUCE, MPI_COMM_WORLD, 10, .form = NONBLOCKING,
                                         .input = DEVICE, .output = DEVICE});
    trial_start(run); /* the first call on a GPU may synchronise it */
    trial_finish(run);
    trial_free(run);

    buffer_t buffer = buffer_create(DEVICE, 10 * sizeof(int), 0);
    buffer_upload(&buffer);
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0) {
        MPI_Irecv((int *)&token, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[0]);
        CUDA_OK(cuLaunchHostFunc(NULL, await_token, NULL));
    } else if (world_rank == 1) {
        usleep(300000);
        MPI_Send((int[]){1}, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Iallreduce(MPI_IN_PLACE, buffer.data, 10, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    EXPECT(world_rank != 0 || token_came_in_time, "no message moved while the call started");
    buffer_check_and_free(&buffer);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {
        {"ranks_differ_in_memory", ranks_differ_in_memory},
        {"buffers_differ_in_memory", buffers_differ_in_memory},
        {"gpu_is_chosen_late", gpu_is_chosen_late},
        {"ranks_share_a_gpu", ranks_share_a_gpu},
        {"fill_is_still_queued", fill_is_still_queued},
        {"stream_waits_for_a_message", stream_waits_for_a_message},
        {"context_is_left_alone", context_is_left_alone},
        {"every_kind_of_allocation", every_kind_of_allocation},
        {"threads_without_context", threads_without_context},
        {"reduce_local_is_a_kernel", reduce_local_is_a_kernel},
        {"device_is_reset", device_is_reset},
    };
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
