/* Failed calls, unstarted requests and a peer's reset leave no memory, mapping or communicator. */
#include <malloc.h>
#include <unistd.h>

#include "trial.h"

enum {
    LONG = 10000,
    LARGE = 4 << 20,
    QUARANTINED = 16 /* communicators that gpuring keeps after their failures */
};

static memory_t memory = HOST;

static void on_device(void)
{
    memory = MEMORY;
}

/* A new communicator gets the lowest Fortran handle that is free, which so counts those alive. */
static int communicators_alive(void)
{
    MPI_Comm comm = fresh_comm();
    const int handle = MPI_Comm_c2f(comm);
    MPI_Comm_free(&comm);
    return handle;
}

static size_t heap_bytes(void)
{
    return mallinfo2().uordblks;
}

static void make_and_free_requests(int rounds)
{
    buffer_t buffer = buffer_create(memory, sizeof(int) * 4 * LONG, 0);
    const int counts[] = {LONG, LONG};
    const int places[] = {0, LONG};
    for (int round = 0; round < rounds; round++) {
        MPI_Comm comm = fresh_comm();
        MPI_Request request;
        INIT(Alltoallv)
        (buffer.data, counts, places, MPI_INT, buffer.data + buffer.bytes / 2, counts, places,
         MPI_INT, comm, MPI_INFO_NULL, &request);
        MPI_Request_free(&request);
        MPI_Comm_free(&comm);
    }
    buffer_free(&buffer);
}

static void unstarted_requests(void)
{
    EXPECT(world_size == 2, "run this on two ranks");
    make_and_free_requests(100);
    const int alive = communicators_alive();
    const size_t heap = heap_bytes();
    make_and_free_requests(2000);
    EXPECT(communicators_alive() == alive, "communicators are left");
    EXPECT(heap_bytes() < heap + (256 << 10), "the heap has grown by %zu bytes",
           heap_bytes() - heap);
    run_trial((trial_t){ALLTOALLV, fresh_comm(), LONG, .input = memory, .output = memory});
}

/* After a good call, so that the ranks announce their windows before they see the difference. */
static void fail_once(buffer_t buffer, form_t form)
{
    const int count = (int)(buffer.bytes / sizeof(int));
    MPI_Comm comm = forgiving_comm();
    MPI_Allreduce(MPI_IN_PLACE, buffer.data, LONG, MPI_INT, MPI_BOR, comm);
    MPI_Op op = world_rank == 0 ? MPI_MIN : MPI_MAX;
    if (form == BLOCKING) {
        expect_error(MPI_Allreduce(MPI_IN_PLACE, buffer.data, count, MPI_INT, op, comm), "MPI_MAX");
        MPI_Comm_free(&comm);
        return;
    }
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, buffer.data, count, MPI_INT, op, comm, &request);
    MPI_Comm_free(&comm);
    expect_error(MPI_Wait(&request, MPI_STATUS_IGNORE), "MPI_MAX");
}

static void failed_communicators(void)
{
    buffer_t buffer = buffer_create(memory, LONG * sizeof(int), 0);
    const int alive = communicators_alive();
    for (int round = 0; round < 6 * QUARANTINED; round++) {
        fail_once(buffer, round % 2 == 0 ? BLOCKING : NONBLOCKING);
        /* Old ones are let go of at most every 20 ms. */
        if (round % QUARANTINED == 0) {
            usleep(30000);
        }
        const int more = communicators_alive() - alive;
        EXPECT(more <= 3 * QUARANTINED, "%d communicators are left", more);
    }
    run_trial((trial_t){ALLREDUCE, fresh_comm(), LONG, .input = memory, .output = memory});
    buffer_free(&buffer);
}

static void error_codes(void)
{
    MPI_Comm comm = forgiving_comm();
    set_algorithm(comm, "none");
    int highest = 0;
    int last = 0;
    for (int call = 0; call < 3000; call++) {
        last = MPI_Allreduce(MPI_IN_PLACE, &(double){0}, 1, MPI_DOUBLE, MPI_SUM, comm);
        expect_error(last, "gpuring_algorithm");
        highest = call < 1500 && last > highest ? last : highest;
        EXPECT(last <= highest, "call %d has made another error code", call);
    }
    expect_error(last, "call 3000 on");
    MPI_Comm_free(&comm);
}

#ifdef WITH_CUDA
static void failed_windows(void)
{
    buffer_t buffer = buffer_create(DEVICE, LARGE * sizeof(int), 0);
    fail_once(buffer, BLOCKING);
    const uint64_t live = device_counter("live_bytes");
    for (int round = 0; round < 12; round++) {
        fail_once(buffer, BLOCKING);
    }
    EXPECT(device_counter("live_bytes") == live, "%llu bytes of the GPU are gone",
           (unsigned long long)(device_counter("live_bytes") - live));
    buffer_free(&buffer);
    /* The report shows that this one has found room for its window. */
    run_trial((trial_t){REDUCE, MPI_COMM_WORLD, LARGE, .input = DEVICE, .output = DEVICE});
}

static void peer_is_reset(void)
{
    for (int round = 0; round < 12; round++) {
        use_gpu(world_rank);
        run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, LONG, .input = DEVICE, .output = DEVICE});
        run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, 1 << 20, .input = DEVICE, .output = DEVICE});
        const uint64_t open = device_counter("imports") - device_counter("imports_closed");
        EXPECT(world_rank == 0 || open == 2, "%d mappings are open", (int)open);
        MPI_Barrier(MPI_COMM_WORLD);
        if (world_rank == 0) {
            CUdevice device;
            CUDA_OK(cuCtxGetDevice(&device));
            CUDA_OK(cuDevicePrimaryCtxReset(device));
        }
    }
}
#endif

int main(int argc, char **argv)
{
    const test_t tests[] = {{"on_device", on_device},
#ifdef WITH_CUDA
                            {"failed_windows", failed_windows},
                            {"peer_is_reset", peer_is_reset},
#endif
                            {"error_codes", error_codes},
                            {"unstarted_requests", unstarted_requests},
                            {"failed_communicators", failed_communicators}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
