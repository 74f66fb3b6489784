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

static void reduce_scatter_chars(int count, bool is_block, memory_t memory)
{
    set_context("%d chars, block %d, memory %d", count, is_block, memory);
    const size_t share = (size_t)count;
    buffer_t buffer = buffer_create(memory, share * (size_t)world_size, 0);
    signed char *values = buffer.expected;
    int *counts = allocate_array(world_size, sizeof *counts);
    for (size_t i = 0; i < buffer.bytes; i++) {
        values[i] = (signed char)value_at(world_rank, i);
        counts[i / share] = count;
    }
    buffer_upload(&buffer);
    if (is_block) {
        MPI_Reduce_scatter_block(MPI_IN_PLACE, buffer.data, count, MPI_SIGNED_CHAR, MPI_SUM,
                                 MPI_COMM_WORLD);
    } else {
        MPI_Reduce_scatter(MPI_IN_PLACE, buffer.data, counts, MPI_SIGNED_CHAR, MPI_SUM,
                           MPI_COMM_WORLD);
    }
    for (size_t i = 0; i < share; i++) {
        int32_t sum = 0;
        for (int rank = 0; rank < world_size; rank++) {
            sum += value_at(rank, (size_t)world_rank * share + i);
        }
        values[i] = (signed char)sum;
    }
    buffer_check_and_free(&buffer);
    free(counts);
}

/* MPI does not promise it, but Open MPI leaves the rest of the buffer alone, and mpi4py checks. */
static void in_place_leaves_the_rest(void)
{
    for (int variant = 0; variant < 8; variant++) {
        reduce_scatter_chars(variant & 1 ? 30000 : 3, variant & 2, variant & 4 ? MEMORY : HOST);
    }
}

int main(int argc, char **argv)
{
    const test_t tests[] = {
        {"send_around_a_collective", send_around_a_collective},
        {"communicators", communicators},
        {"root_runs_ahead", root_runs_ahead},
        {"empty_payloads", empty_payloads},
        {"in_place_leaves_the_rest", in_place_leaves_the_rest},
    };
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
