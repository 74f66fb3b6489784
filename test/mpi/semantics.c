/* What MPI promises of blocking calls whatever the memory: progress, communicators and errors. */
#include "trial.h"

static void trial_on(MPI_Comm comm, function_t function, int count)
{
    run_trial((trial_t){function, comm, count, .input = MEMORY, .output = MEMORY});
}

/* Rank 1 cannot enter the collective until rank 0, which is inside it, matches the send. */
static void send_around_a_collective(void)
{
    for (int round = 0; round < 3; round++) {
        int token = world_rank == 1 ? 42 : 0;
        MPI_Request request = MPI_REQUEST_NULL;
        if (world_rank == 0) {
            MPI_Irecv(&token, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
        } else if (world_rank == 1) {
            MPI_Ssend(&token, 1, MPI_INT, 0, 5, MPI_COMM_WORLD);
        }
        trial_on(MPI_COMM_WORLD, ALLREDUCE, round == 2 ? 1 : 100000);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT(world_rank > 1 || token == 42, "the token is %d", token);
    }
}

static void communicators(void)
{
    trial_on(MPI_COMM_SELF, REDUCE_SCATTER, 5000);
    trial_on(MPI_COMM_SELF, ALLGATHER, 1);
    /* Context ids are reused here, with other members and in other orders. */
    for (int round = 0; round < 24; round++) {
        MPI_Comm part;
        MPI_Comm copy;
        MPI_Request request;
        MPI_Comm_split(MPI_COMM_WORLD, (world_rank + round) % 3 == 0, round % 2 ? -world_rank : 0,
                       &part);
        MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request);
        trial_on(part, (function_t)(round % FUNCTION_COUNT), 3000);
        trial_on(MPI_COMM_WORLD, ALLREDUCE, 3000);
        run_trial((trial_t){REDUCE, MPI_COMM_WORLD, 3000, .form = NONBLOCKING});
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        trial_on(copy, BCAST, 3000);
        MPI_Comm_free(&copy);
        if (round > 0) { /* one is left for MPI_Finalize */
            MPI_Comm_free(&part);
        }
    }
}

/* The root outruns its credit, and must then wait for the others without losing anything. */
static void root_runs_ahead(void)
{
    enum {
        CALLS = 3000,
        COUNT = 100
    };
    int values[COUNT] = {0};
    MPI_Bcast(values, COUNT, MPI_INT, 0, MPI_COMM_WORLD);
    for (const double until = MPI_Wtime() + 0.1; world_rank > 0 && MPI_Wtime() < until;) {
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, values, MPI_STATUS_IGNORE);
    }
    for (int call = 0; call < CALLS; call++) {
        values[COUNT - 1] = world_rank == 0 ? call : -1;
        MPI_Bcast(values, COUNT, MPI_INT, 0, MPI_COMM_WORLD);
        EXPECT(values[COUNT - 1] == call, "call %d delivered %d", call, values[COUNT - 1]);
    }
}

/* The same empty payload, as no ints on one rank and as five empty elements on the others. */
static void empty_payloads(void)
{
    MPI_Datatype empty;
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    int untouched = world_rank;
    MPI_Bcast(&untouched, world_rank == 0 ? 0 : 5, world_rank == 0 ? MPI_INT : empty, 0,
              MPI_COMM_WORLD);
    EXPECT(untouched == world_rank, "an empty bcast wrote %d", untouched);
    MPI_Type_free(&empty);
    for (function_t function = 0; function < FUNCTION_COUNT; function++) {
        for (form_t form = 0; form < FORM_COUNT; form++) {
            run_trial((trial_t){function, MPI_COMM_WORLD, 0, .form = form});
        }
        trial_on(MPI_COMM_WORLD, function, 500);
    }
}

/* Offsets and lengths on both sides of 2^31 bytes. */
static void beyond_2_gib(void)
{
    const int count = (1 << 29) + 1001;
    buffer_t buffer = buffer_create(MEMORY, (size_t)count * sizeof(int32_t), 0);
    int32_t *values = buffer.expected;
    for (size_t i = 0; i < (size_t)count; i++) {
        values[i] = value_at(world_rank, i);
    }
    buffer_upload(&buffer);
    MPI_Allreduce(MPI_IN_PLACE, buffer.data, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (size_t i = 0; i < (size_t)count; i++) {
        values[i] += value_at(1 - world_rank, i);
    }
    buffer_check_and_free(&buffer);

    const size_t block = ((size_t)1 << 30) + 1;
    buffer = buffer_create(MEMORY, 2 * block, 0);
    for (int pass = 0; pass < 2; pass++) {
        const int rank = pass == 0 ? world_rank : 1 - world_rank;
        for (size_t i = 0; i < block; i++) {
            ((char *)buffer.expected)[(size_t)rank * block + i] = (char)value_at(rank, i);
        }
        if (pass == 0) {
            buffer_upload(&buffer);
            MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, buffer.data, (int)block, MPI_BYTE,
                          MPI_COMM_WORLD);
        }
    }
    buffer_check_and_free(&buffer);
}

/* Both ranks send at once, so each sees the other's signature. */
static void mismatches(void)
{
    static int values[2000];
    const char *const causes[] = {"bytes, this rank", "another operator", "instead"};
    for (int kind = 0; kind < COUNT_OF(causes); kind++) {
        MPI_Comm comm;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
        const bool differs = world_rank == 1;
        expect_error(
            differs && kind == 2
                ? MPI_Reduce_scatter_block(MPI_IN_PLACE, values, 500, MPI_INT, MPI_SUM, comm)
                : MPI_Allreduce(MPI_IN_PLACE, values, differs && kind == 0 ? 1100 : 1000, MPI_INT,
                                differs && kind == 1 ? MPI_MAX : MPI_SUM, comm),
            causes[kind]);
        expect_error(MPI_Bcast(values, 1000, MPI_INT, 0, comm), "an earlier call failed");
        expect_error(MPI_Allgather(values, 100, MPI_INT, values + 200, 200, MPI_INT, comm),
                     "sends 400 bytes, but receives 800");
        MPI_Comm_free(&comm);
    }
    trial_on(MPI_COMM_WORLD, ALLREDUCE, 1000);
}

/* The job makes something fail, and names what the error must say. */
static void failure_is_returned(void)
{
    const char *cause = getenv("EXPECTED_CAUSE");
    EXPECT(cause != NULL, "set EXPECTED_CAUSE");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    buffer_t buffer = buffer_create(MEMORY, 4000, 0);
    buffer_upload(&buffer);
    expect_error(MPI_Allreduce(MPI_IN_PLACE, buffer.data, 1000, MPI_INT, MPI_SUM, MPI_COMM_WORLD),
                 cause);
    buffer_accept(&buffer, 0);
    buffer_check_and_free(&buffer);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {
        {"send_around_a_collective", send_around_a_collective},
        {"communicators", communicators},
        {"root_runs_ahead", root_runs_ahead},
        {"empty_payloads", empty_payloads},
        {"beyond_2_gib", beyond_2_gib},
        {"mismatches", mismatches},
        {"failure_is_returned", failure_is_returned},
    };
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
