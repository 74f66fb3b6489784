/* Irregular calls with a wrong count. Whatever fails, no buffer changes late, and no data shifts.
 */
#include <stdio.h>
#include <unistd.h>

#include "trial.h"

enum {
    MOST_RANKS = 3,
    SHORT = 10,
    EAGER_NO_MORE = 4000, /* ints of a short block that waits for its receiver */
    LONG = 10000
};

static memory_t memory = HOST;
static form_t form = BLOCKING;

static void on_device(void)
{
    memory = MEMORY;
}

static void nonblocking(void)
{
    form = NONBLOCKING;
}

static void fill(buffer_t *buffer, int salt)
{
    for (size_t i = 0; i < buffer->bytes / sizeof(int32_t); i++) {
        ((int32_t *)buffer->expected)[i] = value_at(salt, i);
    }
    buffer_upload(buffer);
}

/* Lets Open MPI and UCX finish whatever they were left with. */
static void let_transfers_end(void)
{
    for (int turn = 0; turn < 20; turn++) {
        MPI_Barrier(MPI_COMM_WORLD);
        usleep(2000);
    }
}

/* Every block begins at the buffer's start if it is sent, and at a multiple of LONG otherwise. */
static int exchange(const buffer_t *input, const int *sent, const buffer_t *output,
                    const int *received, MPI_Comm comm)
{
    const int zeros[MOST_RANKS] = {0};
    const int places[MOST_RANKS] = {0, LONG, 2 * LONG};
    if (form == BLOCKING) {
        return MPI_Alltoallv(input->data, sent, zeros, MPI_INT, output->data, received, places,
                             MPI_INT, comm);
    }
    MPI_Request request;
    const int status = MPI_Ialltoallv(input->data, sent, zeros, MPI_INT, output->data, received,
                                      places, MPI_INT, comm, &request);
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker) */
    return status != MPI_SUCCESS ? status : MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void expect_block(const buffer_t *output, int source, int count, int salt)
{
    int32_t *values = allocate_array(MOST_RANKS * LONG, sizeof *values);
    buffer_download(output, values);
    for (int i = 0; i < count; i++) {
        EXPECT(values[source * LONG + i] == value_at(salt, (size_t)i),
               "the call succeeded, but int %d from rank %d is not this call's", i, source);
    }
    free(values);
}

/* Rank 2's block has been matched when the root finds that rank 1's is too long. */
static void no_write_after_failure(void)
{
    EXPECT(world_size == 3, "run this on three ranks");
    MPI_Comm comm = forgiving_comm();
    MPI_Datatype gapped;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &gapped);
    MPI_Type_commit(&gapped);
    buffer_t input = buffer_create(memory, EAGER_NO_MORE * sizeof(int32_t), 0);
    buffer_t output = buffer_create(memory, 2 * sizeof(int32_t) * (SHORT + EAGER_NO_MORE), 0);
    fill(&input, world_rank);
    buffer_upload(&output);
    const int counts[] = {0, SHORT, EAGER_NO_MORE};
    const int places[] = {0, 0, SHORT};
    const int own = counts[world_rank] + (world_rank == 1);

    MPI_Request request = MPI_REQUEST_NULL;
    if (world_rank == 0) {
        meet_outside_mpi();
        const int status =
            MPI_Gatherv(input.data, own, MPI_INT, output.data, counts, places, gapped, 0, comm);
        expect_error(status, "rank 1 sent data that does not fit");
        fill(&output, -1);
    } else {
        MPI_Igatherv(input.data, own, MPI_INT, NULL, NULL, NULL, MPI_INT, 0, comm, &request);
        /* A block on a GPU leaves only once a later MPI call has seen its copy end. */
        for (int tests = 0; tests < 20000; tests++) {
            MPI_Test(&request, &(int){0}, MPI_STATUS_IGNORE);
        }
        meet_outside_mpi();
    }
    meet_outside_mpi();
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
    let_transfers_end();
    buffer_check_and_free(&input);
    buffer_check_and_free(&output);
    MPI_Type_free(&gapped);
    MPI_Comm_free(&comm);
}

/* Rank 0 fails for rank 1's block, and reuses its send buffer before rank 2 comes. */
static void no_read_after_failure(void)
{
    EXPECT(world_size == 3, "run this on three ranks");
    MPI_Comm comm = forgiving_comm();
    buffer_t input = buffer_create(memory, EAGER_NO_MORE * sizeof(int32_t), 0);
    buffer_t output = buffer_create(memory, sizeof(int32_t) * MOST_RANKS * LONG, 0);
    fill(&input, world_rank);
    const int sent[][MOST_RANKS] = {{0, 0, EAGER_NO_MORE}, {SHORT + 1, 0, 0}, {0}};
    const int received[][MOST_RANKS] = {{0, SHORT, 0}, {0}, {EAGER_NO_MORE, 0, 0}};

    meet_if(world_rank == 2);
    const int status = exchange(&input, sent[world_rank], &output, received[world_rank], comm);
    if (world_rank == 0) {
        expect_error(status, "rank 1 sent data that does not fit");
        fill(&input, -1);
    }
    meet_if(world_rank != 2);
    if (world_rank == 2 && status == MPI_SUCCESS) {
        expect_block(&output, 0, EAGER_NO_MORE, 0);
    }
    let_transfers_end();
    buffer_free(&input);
    buffer_free(&output);
    MPI_Comm_free(&comm);
}

/* Rank 0 sends a block that rank 1 does not expect. Correct calls follow. */
static void surplus_block(int count, int later_calls)
{
    EXPECT(world_size == 2, "run this on two ranks");
    set_context("a surplus block of %d ints", count);
    MPI_Comm comm = forgiving_comm();
    buffer_t input = buffer_create(memory, LONG * sizeof(int32_t), 0);
    buffer_t output = buffer_create(memory, sizeof(int32_t) * MOST_RANKS * LONG, 0);
    int status = MPI_SUCCESS;
    /* The first call is right too, and connects the two. */
    for (int call = -1; call <= later_calls && status == MPI_SUCCESS; call++) {
        const int sent[MOST_RANKS] = {0, world_rank == 0 ? count : 0};
        const int received[MOST_RANKS] = {world_rank == 1 && call != 0 ? count : 0, 0};
        fill(&input, call);
        status = exchange(&input, sent, &output, received, comm);
        if (status == MPI_SUCCESS) {
            expect_block(&output, 0, received[0], call);
        }
    }
    /* Between GPUs both ends announce their call, so either may be the first to notice. */
    if (world_rank == 1 && later_calls > 0) {
        expect_error(status, "another call");
        expect_error(status, "rank 0");
        expect_error(status, "rank 1");
    }
    let_transfers_end();
    buffer_free(&input);
    buffer_free(&output);
    MPI_Comm_free(&comm);
}

static void no_shift(void)
{
    surplus_block(SHORT, 3);
    surplus_block(EAGER_NO_MORE, 3);
    surplus_block(LONG, 3);
}

static void surplus_at_the_end(void)
{
    surplus_block(SHORT, 0);
}

/* The root's short call ends at once, so its next long one must not pass for that call. Run this
 * without shared memory, in which the receiver would learn that it has room to spare. */
static void no_shift_between_routes(void)
{
    MPI_Comm comm = forgiving_comm();
    buffer_t buffer = buffer_create(memory, LONG * sizeof(int32_t), 0);
    fill(&buffer, world_rank);
    MPI_Bcast(buffer.data, LONG, MPI_INT, 0, comm);
    if (world_rank == 0) {
        MPI_Bcast(buffer.data, SHORT, MPI_INT, 0, comm);
        MPI_Bcast(buffer.data, LONG, MPI_INT, 0, comm);
    } else {
        expect_error(MPI_Bcast(buffer.data, LONG, MPI_INT, 0, comm), "is at another call");
    }
    let_transfers_end();
    buffer_free(&buffer);
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"on_device", on_device},
                            {"nonblocking", nonblocking},
                            {"no_write_after_failure", no_write_after_failure},
                            {"no_read_after_failure", no_read_after_failure},
                            {"no_shift", no_shift},
                            {"surplus_at_the_end", surplus_at_the_end},
                            {"no_shift_between_routes", no_shift_between_routes}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
