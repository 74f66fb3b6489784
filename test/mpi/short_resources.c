/* What short calls take: heap, shared memory, and the program's time at a start. */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "trial.h"

static _Thread_local int allocations;

/* A sanitizer has an allocator of its own. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define COUNT_CALLS_OF(function, parameters, arguments)              \
    void *__libc_##function parameters;                              \
    __attribute__((visibility("default"))) void *function parameters \
    {                                                                \
        allocations++;                                               \
        return __libc_##function arguments;                          \
    }

COUNT_CALLS_OF(malloc, (size_t size), (size))
COUNT_CALLS_OF(calloc, (size_t nmemb, size_t size), (nmemb, size))
COUNT_CALLS_OF(realloc, (void *ptr, size_t size), (ptr, size))
#endif

static int allocations_in_call;

static void begin_counting(void)
{
    allocations = 0;
}

static void end_counting(void)
{
    allocations_in_call = allocations;
}

static void no_heap(void)
{
    begin_counting();
    MPI_Comm comm = fresh_comm();
    EXPECT(allocations > 0, "the libraries' allocations are not counted");
    const int counts[] = {2, 1000};
    for (int i = 0; i < ALLTOALLV * FORM_COUNT * COUNT_OF(counts); i++) {
        run_t *run = trial_prepare((trial_t){(function_t)(i % ALLTOALLV), comm,
                                             counts[i / ALLTOALLV / FORM_COUNT],
                                             .form = (form_t)(i / ALLTOALLV % FORM_COUNT),
                                             .before = begin_counting, .after = end_counting});
        for (int round = 0; round < 4; round++) {
            trial_start(run);
            trial_finish(run);
            EXPECT(round == 0 || allocations_in_call == 0, "a warm call made %d allocations",
                   allocations_in_call);
        }
        /* Open MPI may allocate for the messages with which a peer sets up its next call. */
        meet_outside_mpi();
        trial_free(run);
    }
    MPI_Comm_free(&comm);
}

/* Of the System V segments that this process has made. Short host calls start no UCX. */
static size_t shared_bytes(void)
{
    enum {
        SIZE_COLUMN = 3,
        CREATOR_COLUMN
    };
    FILE *table = fopen("/proc/sysvipc/shm", "r");
    EXPECT(table != NULL, "cannot list the segments");
    size_t bytes = 0;
    for (char line[512]; fgets(line, sizeof line, table) != NULL;) {
        long columns[CREATOR_COLUMN + 1];
        char *next = line;
        for (int i = 0; i < COUNT_OF(columns); i++) {
            columns[i] = strtol(next, &next, 10);
        }
        if (columns[CREATOR_COLUMN] == getpid()) {
            bytes += (size_t)columns[SIZE_COLUMN];
        }
    }
    EXPECT(fclose(table) == 0, "cannot list the segments");
    return bytes;
}

static void sum_on(MPI_Comm comm)
{
    run_trial((trial_t){ALLREDUCE, comm, .count = 100});
}

/* The last one shows, in the report, that the others have given their memory back. */
static void many_communicators(void)
{
    MPI_Comm comms[1000];
    for (int i = 0; i < COUNT_OF(comms); i++) {
        comms[i] = fresh_comm();
        sum_on(comms[i]);
    }
    const size_t bytes = shared_bytes();
    EXPECT(bytes > 0 && bytes <= 32 << 20, "the process has %zu bytes of shared memory", bytes);
    for (int i = 0; i < COUNT_OF(comms); i++) {
        sum_on(comms[i]);
        MPI_Comm_free(&comms[i]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm last = fresh_comm();
    run_trial((trial_t){ALLGATHER, last, .count = 100});
    MPI_Comm_free(&last);
}

static void killed(void)
{
    sum_on(MPI_COMM_WORLD);
    EXPECT(shared_bytes() > 0, "the process has no shared memory");
    meet_outside_mpi();
    EXPECT(raise(SIGKILL) == 0, "the signal was not sent");
}

#ifdef WITH_CUDA
static atomic_bool start_has_returned;

static void outlast_the_start(void *unused)
{
    (void)unused;
    for (int milliseconds = 0; milliseconds < 20000 && !start_has_returned; milliseconds++) {
        usleep(1000);
    }
    EXPECT(start_has_returned, "the start waits for the work that computes its input");
}

/* The default stream is held up until the start has returned, and only then writes the input. */
static void sum_behind_gpu_work(memory_t memory, bool is_held_up)
{
    enum {
        COUNT = 16
    };
    buffer_t buffer = buffer_create(memory, COUNT * sizeof(int32_t), 0);
    int32_t *values = buffer.expected;
    for (int i = 0; i < COUNT; i++) {
        values[i] = memory == HOST ? 1 + world_rank : 0;
    }
    buffer_upload(&buffer);
    start_has_returned = !is_held_up;
    if (memory == DEVICE) {
        CUDA_OK(cuLaunchHostFunc(NULL, outlast_the_start, NULL));
        CUDA_OK(cuMemsetD32Async((CUdeviceptr)buffer.data, 1U + world_rank, COUNT, NULL));
    }
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, buffer.data, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    start_has_returned = true;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT; i++) {
        values[i] = world_size * (world_size + 1) / 2;
    }
    buffer_check_and_free(&buffer);
}

/* The first call of each kind allocates GPU memory, which may wait for the GPU. */
static void start_returns_at_once(void)
{
    for (int i = 0; i < 4; i++) {
        sum_behind_gpu_work(i >= 2 && world_rank == 0 ? HOST : DEVICE, i % 2 == 1);
    }
}
#endif

static void share_flag(double *flag, form_t form)
{
    if (form == BLOCKING) {
        MPI_Bcast(flag, 1, MPI_DOUBLE, 1, MPI_COMM_WORLD);
        return;
    }
    MPI_Request request;
    MPI_Ibcast(flag, 1, MPI_DOUBLE, 1, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* A message with gaps moves only while its sender is in MPI, and rank 0 never has to wait there. */
static void repeat_until_received(form_t form)
{
    enum {
        INTS = 20000,
        MOST_CALLS = 2000
    };
    static int message[2 * INTS];
    MPI_Datatype gapped;
    MPI_Type_vector(INTS, 1, 2, MPI_INT, &gapped);
    MPI_Type_commit(&gapped);
    MPI_Barrier(MPI_COMM_WORLD);
    meet_outside_mpi();
    MPI_Request request;
    if (world_rank == 0) {
        MPI_Isend(message, 1, gapped, 1, 0, MPI_COMM_WORLD, &request);
    } else {
        MPI_Irecv(message, 1, gapped, 0, 0, MPI_COMM_WORLD, &request);
    }
    double has_come = 0;
    for (int call = 0; has_come == 0; call++) {
        EXPECT(call < MOST_CALLS, "the message does not move, in form %d", form);
        meet_if(world_rank == 0);
        if (world_rank == 1) {
            int is_complete;
            MPI_Test(&request, &is_complete, MPI_STATUS_IGNORE);
            has_come = is_complete;
        }
        share_flag(&has_come, form);
        meet_if(world_rank == 1);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&gapped);
}

static void messages_move(void)
{
    EXPECT(world_size == 2, "run this on two ranks");
    repeat_until_received(BLOCKING);
    repeat_until_received(NONBLOCKING);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {
        {"no_heap", no_heap},
        {"many_communicators", many_communicators},
        {"messages_move", messages_move},
        {"killed", killed},
#ifdef WITH_CUDA
        {"start_returns_at_once", start_returns_at_once},
#endif
    };
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
