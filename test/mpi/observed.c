/* Jobs for the trace and for the performance variables. */
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "trial.h"

enum {
    LONG = 1 << 16,
    LATE_RANK = 3,
    ROUNDS = 4
};

static void come_late(void)
{
    if (world_rank == LATE_RANK) {
        usleep(150000);
    }
}

static void sum_late(int count)
{
    run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, .count = count});
    for (int round = 0; round < ROUNDS; round++) {
        run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, count, .before = come_late});
    }
}

static void late_in_a_schedule(void)
{
    sum_late(LONG);
}

static void late_in_short_calls(void)
{
    sum_late(1);
}

/* Open MPI runs these itself, and does not say when it waits. */
static void late_in_open_mpis_requests(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        run_trial(
            (trial_t){ALLREDUCE, MPI_COMM_WORLD, 1, .form = NONBLOCKING, .before = come_late});
    }
}

static void late_in_short_requests(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        run_trial(
            (trial_t){ALLREDUCE, MPI_COMM_WORLD, 2, .form = NONBLOCKING, .before = come_late});
    }
}

static void long_sums(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        run_trial(
            (trial_t){ALLREDUCE, MPI_COMM_WORLD, 4 * LONG, .input = MEMORY, .output = MEMORY});
    }
}

/* Of more kinds than a tally has rows. */
static void many_kinds(void)
{
    static char data[2][1 << 15];
    for (int call = 0; call < 2000; call++) {
        MPI_Barrier(MPI_COMM_WORLD);
    }
    for (int count = 1; count <= 1 << 13; count *= 2) {
        MPI_Request requests[5];
        MPI_Bcast(data[0], count, MPI_CHAR, 0, MPI_COMM_WORLD);
        MPI_Gather(data[0], count, MPI_CHAR, data[1], count, MPI_CHAR, 0, MPI_COMM_WORLD);
        MPI_Scatter(data[0], count, MPI_CHAR, data[1], count, MPI_CHAR, 0, MPI_COMM_WORLD);
        MPI_Allgather(data[0], count, MPI_CHAR, data[1], count, MPI_CHAR, MPI_COMM_WORLD);
        MPI_Alltoall(data[0], count, MPI_CHAR, data[1], count, MPI_CHAR, MPI_COMM_WORLD);
        MPI_Ibcast(data[0], count, MPI_CHAR, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        MPI_Igather(data[0], count, MPI_CHAR, data[1], count, MPI_CHAR, 0, MPI_COMM_WORLD,
                    &requests[1]);
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
        MPI_Iscatter(data[0], count, MPI_CHAR, data[1], count, MPI_CHAR, 0, MPI_COMM_WORLD,
                     &requests[2]);
        MPI_Wait(&requests[2], MPI_STATUS_IGNORE);
        MPI_Iallgather(data[0], count, MPI_CHAR, data[1], count, MPI_CHAR, MPI_COMM_WORLD,
                       &requests[3]);
        MPI_Wait(&requests[3], MPI_STATUS_IGNORE);
        MPI_Ialltoall(data[0], count, MPI_CHAR, data[1], count, MPI_CHAR, MPI_COMM_WORLD,
                      &requests[4]);
        MPI_Wait(&requests[4], MPI_STATUS_IGNORE);
    }
}

static void late_in_barriers(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    for (int round = 0; round < ROUNDS; round++) {
        come_late();
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static void late_as_a_root(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    for (int round = 0; round < ROUNDS; round++) {
        run_trial((trial_t){BCAST, MPI_COMM_WORLD, 2, LATE_RANK, .before = come_late});
    }
}

static void late_in_a_halo(void)
{
    MPI_Comm ring;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &world_size, (int[]){1}, 0, &ring);
    for (int round = 0; round < ROUNDS; round++) {
        come_late();
        int in[2];
        MPI_Neighbor_allgather(&round, 1, MPI_INT, in, 1, MPI_INT, ring);
    }
    MPI_Comm_free(&ring);
}

static void odd_names(void)
{
    MPI_Comm comm = fresh_comm();
    MPI_Comm_set_name(comm, "<b>\"a\\\n\033[2J\xc3\xa9\xff</b>");
    run_t *runs[2];
    for (int i = 0; i < COUNT_OF(runs); i++) {
        runs[i] = trial_prepare((trial_t){ALLGATHER, comm, LONG, .form = NONBLOCKING,
                                          .input = MEMORY, .output = MEMORY});
        trial_start(runs[i]);
    }
    for (int i = 0; i < COUNT_OF(runs); i++) {
        trial_finish(runs[i]);
        trial_free(runs[i]);
    }
    MPI_Comm_free(&comm);
}

static long resident_kib(void)
{
    struct rusage usage;
    EXPECT(getrusage(RUSAGE_SELF, &usage) == 0, "getrusage failed");
    return usage.ru_maxrss;
}

static void sum_often(int calls)
{
    for (int call = 0; call < calls; call++) {
        int sum = 1;
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        EXPECT(sum == world_size, "the sum is wrong");
    }
}

/* Their trace would have over 20 MB. */
static void many_calls(void)
{
    sum_often(2000);
    const long before = resident_kib();
    sum_often(100000);
    EXPECT(resident_kib() - before < 2048, "memory has grown by %ld KiB", resident_kib() - before);
}

static void beyond_the_limit(void)
{
    EXPECT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){200000, 200000}) == 0, "setrlimit failed");
    sum_often(3000);
}

static MPI_T_pvar_handle handle_of(MPI_T_pvar_session session, const char *name, int class)
{
    int index;
    int count;
    MPI_T_pvar_handle handle;
    EXPECT(MPI_T_pvar_get_index(name, class, &index) == MPI_SUCCESS &&
               MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count) == MPI_SUCCESS &&
               count == 1,
           "there is no variable %s", name);
    return handle;
}

static void performance_variables(void)
{
    const struct {
        const char *name;
        int class;
        unsigned long long expected;
    } counts[] = {{"coll_gpuring_allreduce_calls", MPI_T_PVAR_CLASS_COUNTER, 3},
                  {"coll_gpuring_allreduce_bytes", MPI_T_PVAR_CLASS_AGGREGATE, 4 * LONG + 8},
                  {"coll_gpuring_bcast_calls", MPI_T_PVAR_CLASS_COUNTER, 0},
                  {"coll_gpuring_alltoallv_calls", MPI_T_PVAR_CLASS_COUNTER, 1},
                  {"coll_gpuring_direct_calls", MPI_T_PVAR_CLASS_COUNTER, 0},
                  {"coll_gpuring_shared_calls", MPI_T_PVAR_CLASS_COUNTER, 3},
                  {"coll_gpuring_underlying_calls", MPI_T_PVAR_CLASS_COUNTER, 1}};
    sum_often(1);
    /* It is made before anything is counted, and started afterwards. */
    run_t *persistent = trial_prepare((trial_t){ALLTOALLV, MPI_COMM_WORLD, 1, .form = PERSISTENT});
    int provided;
    MPI_T_pvar_session session;
    EXPECT(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) == MPI_SUCCESS &&
               MPI_T_pvar_session_create(&session) == MPI_SUCCESS,
           "MPI_T did not start");
    MPI_T_pvar_handle handles[COUNT_OF(counts)];
    for (int i = 0; i < COUNT_OF(counts); i++) {
        handles[i] = handle_of(session, counts[i].name, counts[i].class);
    }
    MPI_T_pvar_handle timer =
        handle_of(session, "coll_gpuring_allreduce_seconds", MPI_T_PVAR_CLASS_TIMER);
    const double start = MPI_Wtime();
    trial_start(persistent);
    trial_finish(persistent);
    trial_free(persistent);
    sum_often(2);
    /* Open MPI makes such calls itself, and so keeps them. */
    run_trial((trial_t){REDUCE, MPI_COMM_WORLD, 1, .form = NONBLOCKING});
    run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, .count = LONG});
    for (int i = 0; i < COUNT_OF(counts); i++) {
        unsigned long long value;
        EXPECT(MPI_T_pvar_read(session, handles[i], &value) == MPI_SUCCESS &&
                   value == counts[i].expected,
               "%s is %llu", counts[i].name, value);
        MPI_T_pvar_handle_free(session, &handles[i]);
    }
    double seconds;
    EXPECT(MPI_T_pvar_read(session, timer, &seconds) == MPI_SUCCESS && seconds > 0 &&
               seconds < MPI_Wtime() - start,
           "the calls took %g s", seconds);
    MPI_T_pvar_handle_free(session, &timer);
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"late_in_a_schedule", late_in_a_schedule},
                            {"late_in_short_calls", late_in_short_calls},
                            {"late_in_open_mpis_requests", late_in_open_mpis_requests},
                            {"late_in_short_requests", late_in_short_requests},
                            {"long_sums", long_sums},
                            {"many_kinds", many_kinds},
                            {"late_in_barriers", late_in_barriers},
                            {"late_as_a_root", late_as_a_root},
                            {"late_in_a_halo", late_in_a_halo},
                            {"odd_names", odd_names},
                            {"many_calls", many_calls},
                            {"beyond_the_limit", beyond_the_limit},
                            {"performance_variables", performance_variables}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
