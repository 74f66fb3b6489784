/* Erroneous short calls: those that are named, and those that Open MPI tolerates. */
#include "trial.h"

enum {
    SENT = 100
};

typedef int mistake_fn(MPI_Comm comm, bool errs);

static int another_operator(MPI_Comm comm, bool errs)
{
    double value = 1;
    return MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, errs ? MPI_MAX : MPI_SUM, comm);
}

static int another_count(MPI_Comm comm, bool errs)
{
    int values[3] = {0};
    return MPI_Allreduce(MPI_IN_PLACE, values, errs ? 3 : 2, MPI_INT, MPI_SUM, comm);
}

static int another_type(MPI_Comm comm, bool errs)
{
    int values[2] = {0};
    return MPI_Allreduce(MPI_IN_PLACE, values, 2, errs ? MPI_FLOAT : MPI_INT, MPI_SUM, comm);
}

static int another_function(MPI_Comm comm, bool errs)
{
    int value = 1;
    return errs ? MPI_Barrier(comm)
                : MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comm);
}

/* Each of the two takes itself for the root, and so reads the other's slot. */
static int another_root(MPI_Comm comm, bool errs)
{
    const int value = 1;
    int sum;
    return MPI_Reduce(&value, &sum, 1, MPI_INT, MPI_SUM, errs ? 1 : 0, comm);
}

/* Rank 1 errs, in a communicator's first call and in a later one. */
static void expect_named(mistake_fn *call, const char *ours, const char *theirs)
{
    for (int earlier_calls = 0; earlier_calls < 2; earlier_calls++) {
        set_context("%s after %d calls", theirs, earlier_calls);
        MPI_Comm comm = forgiving_comm();
        if (earlier_calls > 0) {
            EXPECT(call(comm, false) == MPI_SUCCESS, "a correct call failed");
            MPI_Barrier(MPI_COMM_WORLD);
        }
        const int status = call(comm, world_rank == 1);
        /* The other ranks of a reduce read nothing, and may have left. */
        if (call != another_root || world_rank <= 1) {
            expect_error(status, "rank 1");
            expect_error(status, ours);
            expect_error(status, theirs);
        }
        MPI_Comm_free(&comm);
    }
}

static void wrong_operator(void)
{
    expect_named(another_operator, "passed MPI_SUM", "passed MPI_MAX");
}

static void other_mistakes(void)
{
    expect_named(another_count, "passed 2 x MPI_INT", "passed 3 x MPI_INT");
    expect_named(another_type, "passed MPI_INT", "passed MPI_FLOAT");
    expect_named(another_function, "called MPI_Allreduce", "called MPI_Barrier");
    expect_named(another_root, "passed root 0", "passed root 1");
}

typedef void deliver_fn(int32_t *blocks, void *to, int count, MPI_Datatype type);

/* On two ranks. Rank 0 sends its second block, and rank 1 takes it as `count` of `type`. */
static void receive_as(deliver_fn *deliver, int count, MPI_Datatype type)
{
    int32_t blocks[2 * SENT];
    for (int i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = value_at(0, (size_t)i % SENT);
    }
    if (world_rank == 0) {
        deliver(blocks, NULL, SENT, MPI_INT);
    } else {
        buffer_t buffer = buffer_create(HOST, (size_t)count * sizeof(int32_t), 0);
        buffer_upload(&buffer);
        deliver(NULL, buffer.data, count, type);
        memcpy(buffer.expected, blocks + SENT, SENT * sizeof(int32_t));
        buffer_check_and_free(&buffer);
    }
    run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, .count = 2}); /* the ranks are still in step */
}

static void by_bcast(int32_t *blocks, void *to, int count, MPI_Datatype type)
{
    MPI_Bcast(world_rank == 0 ? blocks + SENT : to, count, type, 0, MPI_COMM_WORLD);
}

static void by_scatter(int32_t *blocks, void *to, int count, MPI_Datatype type)
{
    MPI_Scatter(blocks, SENT, MPI_INT, world_rank == 0 ? MPI_IN_PLACE : to, count, type, 0,
                MPI_COMM_WORLD);
}

static void by_scatterv(int32_t *blocks, void *to, int count, MPI_Datatype type)
{
    MPI_Scatterv(blocks, (int[]){SENT, SENT}, (int[]){0, SENT}, MPI_INT,
                 world_rank == 0 ? MPI_IN_PLACE : to, count, type, 0, MPI_COMM_WORLD);
}

static int capacity(void)
{
    const char *ints = getenv("CAPACITY");
    EXPECT(ints != NULL, "set CAPACITY");
    return (int)strtol(ints, NULL, 10);
}

static void bcast(void)
{
    receive_as(by_bcast, capacity(), MPI_INT);
}

static void scatter(void)
{
    receive_as(by_scatter, capacity(), MPI_INT);
}

static void scatterv(void)
{
    receive_as(by_scatterv, capacity(), MPI_INT);
}

static void same_bytes(void)
{
    receive_as(by_bcast, SENT, MPI_FLOAT);
    receive_as(by_scatter, SENT, MPI_FLOAT);
    receive_as(by_scatterv, SENT, MPI_FLOAT);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"wrong_operator", wrong_operator},
                            {"other_mistakes", other_mistakes},
                            {"bcast", bcast},
                            {"scatter", scatter},
                            {"scatterv", scatterv},
                            {"same_bytes", same_bytes}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
