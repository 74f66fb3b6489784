/* Correct programs on a machine that fails. Each call ends right, or with an error that says why.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "trial.h"

enum {
    COUNT = 6000,
    VICTIM = 1,
    MOST_CALLS = 2000
};

static void arm(const char *failure)
{
    int (*fail)(const char *) = (__typeof__(fail))dlsym(RTLD_DEFAULT, "gpuring_sim_fail");
    EXPECT(fail != NULL && fail(failure) == 0, "the software device refuses %s", failure);
}

static const char *required(const char *variable)
{
    const char *value = getenv(variable);
    EXPECT(value != NULL, "set %s", variable);
    return value;
}

/*
 * Sums in place while the victim's device is set to fail. After the call, whatever its outcome, the
 * buffer must stay as it is while all ranks' streams and transfers run out.
 */
static int sum_despite(MPI_Comm comm, const char *failure)
{
    buffer_t buffer = buffer_create(DEVICE, COUNT * sizeof(int32_t), 0);
    int32_t *values = buffer.expected;
    for (size_t i = 0; i < COUNT; i++) {
        values[i] = value_at(world_rank, i);
    }
    buffer_upload(&buffer);
    CUDA_OK(cuCtxSynchronize());

    arm(world_rank == VICTIM ? failure : "");
    const int status = MPI_Allreduce(MPI_IN_PLACE, buffer.data, COUNT, MPI_INT, MPI_SUM, comm);
    arm("");

    for (size_t i = 0; i < COUNT; i++) {
        for (int rank = 0; rank < world_size; rank++) {
            values[i] += rank != world_rank ? value_at(rank, i) : 0;
        }
    }
    if (status != MPI_SUCCESS) {
        buffer_accept(&buffer, 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    CUDA_OK(cuCtxSynchronize());
    buffer_check_and_free(&buffer);
    return status;
}

/* Returns whether the device made that many calls. */
static bool fail_call(int number, bool is_first)
{
    set_context("call %d fails", number);
    MPI_Comm comm = forgiving_comm();
    if (!is_first) {
        EXPECT(sum_despite(comm, "") == MPI_SUCCESS, "a call failed without a fault");
    }
    char failure[32];
    snprintf(failure, sizeof failure, "any:%d", number);
    const uint64_t before = device_counter("failures");
    const int status = sum_despite(comm, failure);
    int failed = device_counter("failures") > before;
    MPI_Bcast(&failed, 1, MPI_INT, VICTIM, MPI_COMM_WORLD);
    if (status != MPI_SUCCESS) {
        EXPECT(failed, "a call failed without a fault");
        expect_error(status, " failed");
    }
    MPI_Comm_free(&comm);
    return failed;
}

static void every_warm_call(void)
{
    int number = 1;
    while (fail_call(number, false)) {
        EXPECT(++number < MOST_CALLS, "there is no end to the calls");
    }
    printf("calls: %d\n", number - 1);
}

/* UCX is running, and gpuring has made nothing on the GPU yet. */
static void one_cold_call(void)
{
    use_gpu(world_rank);
    run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, .count = COUNT});
    puts(fail_call((int)strtol(required("NUMBER"), NULL, 10), true) ? "reached" : "not reached");
}

static void all_get_the_error(void)
{
    MPI_Comm comm = forgiving_comm();
    expect_error(sum_despite(comm, required("FAILURE")), required("CAUSE"));
    EXPECT(sum_despite(forgiving_comm(), "") == MPI_SUCCESS, "another communicator failed too");
}

static buffer_t values_of(int rank)
{
    buffer_t buffer = buffer_create(DEVICE, COUNT * sizeof(int32_t), 0);
    for (size_t i = 0; i < COUNT; i++) {
        ((int32_t *)buffer.expected)[i] = value_at(rank, i);
    }
    return buffer;
}

/*
 * Rank 0 queues its write into the victim's window, and stalls until the victim has timed out. The
 * software device runs that write only when rank 0 waits for it. By then rank 2 has written for the
 * victim's next call, which has yet to read that.
 */
static void late_write(void)
{
    MPI_Comm all = forgiving_comm();
    MPI_Comm failing;
    MPI_Comm healthy;
    MPI_Comm_split(all, world_rank < 2, 0, &failing);
    MPI_Comm_split(all, world_rank > 0, -world_rank, &healthy);
    run_trial((trial_t){BCAST, failing, COUNT, .input = DEVICE, .output = DEVICE});
    run_trial((trial_t){BCAST, healthy, COUNT, .input = DEVICE, .output = DEVICE});
    buffer_t buffer = values_of(world_rank);
    buffer_upload(&buffer);
    CUDA_OK(cuCtxSynchronize());

    MPI_Request request;
    int status = MPI_SUCCESS;
    if (world_rank == VICTIM) {
        MPI_Ibcast(buffer.data, COUNT, MPI_INT, 0, failing, &request);
    }
    meet_outside_mpi();
    if (world_rank == 0) {
        MPI_Ibcast(buffer.data, COUNT, MPI_INT, 0, failing, &request);
    }
    meet_outside_mpi();
    if (world_rank == VICTIM) {
        status = MPI_Wait(&request, MPI_STATUS_IGNORE);
        buffer_free(&buffer);
        buffer = values_of(2);
        MPI_Ibcast(buffer.data, COUNT, MPI_INT, 0, healthy, &request);
    }
    meet_outside_mpi();
    if (world_rank == 2) {
        MPI_Ibcast(buffer.data, COUNT, MPI_INT, 0, healthy, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    meet_outside_mpi();
    if (world_rank == 0) {
        CUDA_OK(cuCtxSynchronize());
    }
    meet_outside_mpi();
    if (world_rank == 0) {
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (world_rank == VICTIM) {
        EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS, "the next call failed too");
        static int32_t received[COUNT];
        buffer_download(&buffer, received);
        EXPECT(memcmp(received, buffer.expected, sizeof received) == 0,
               "the late write got through");
        expect_error(status, "no progress");
    }
    buffer_free(&buffer);
}

static void sum_until_it_fails(void (*sabotage)(void))
{
    MPI_Comm comm = forgiving_comm();
    int status = sum_despite(comm, "");
    buffer_t buffer = buffer_create(DEVICE, COUNT * sizeof(int32_t), 0);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == VICTIM) {
        sabotage();
    }
    for (int call = 0; call < 100 && status == MPI_SUCCESS; call++) {
        status = MPI_Allreduce(MPI_IN_PLACE, buffer.data, COUNT, MPI_INT, MPI_BOR, comm);
    }
    expect_error(status, required("CAUSE"));
    puts("the error was returned");
    fflush(stdout);
}

static void die(void)
{
    raise(SIGKILL);
}

static void rank_is_killed(void)
{
    sum_until_it_fails(die);
    _exit(0); /* MPI_Finalize would wait for the dead */
}

/* It drops all packets, and tells nobody. */
static void cut_link(void)
{
    EXPECT(system("tc qdisc add dev net2 root tbf rate 8bit burst 1 limit 1") == 0, "tc failed");
}

static void link_is_cut(void)
{
    sum_until_it_fails(cut_link);
}

static int errors_handled;

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    expect_error(*code, "cuCtxPushCurrent failed");
    errors_handled++;
}

/* The handler of MPI_COMM_WORLD would end the job. */
static void request_free_fails(void)
{
    MPI_Comm comm = fresh_comm();
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    buffer_t buffer = values_of(world_rank);
    MPI_Request request;
    INIT(Allreduce)
    (MPI_IN_PLACE, buffer.data, COUNT, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, &request);
    arm("cuCtxPushCurrent");
    MPI_Request_free(&request);
    arm("");
    EXPECT(errors_handled == 1, "the communicator's handler has had %d errors", errors_handled);
    buffer_free(&buffer);
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {
        {"every_warm_call", every_warm_call},       {"one_cold_call", one_cold_call},
        {"all_get_the_error", all_get_the_error},   {"late_write", late_write},
        {"rank_is_killed", rank_is_killed},         {"link_is_cut", link_is_cut},
        {"request_free_fails", request_free_fails},
    };
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
