/* Nonblocking calls while the program is outside MPI, with the progress thread and without. */
#include <fenv.h>
#include <stdio.h>
#include <unistd.h>

#include "trial.h"

enum {
    GRADIENTS = (25 << 20) / sizeof(int32_t),
    BUCKET = 1 << 16,
    MOST_TESTS = 40,
};

typedef struct {
    buffer_t buffer;
    int count;
} sums_t;

/* By MEMORY in the environment. */
static sums_t create_sums(int count)
{
    const char *memory = getenv("MEMORY");
    const bool on_device = memory != NULL && strcmp(memory, "device") == 0;
    return (sums_t){buffer_create(on_device ? DEVICE : HOST, (size_t)count * sizeof(int32_t), 0),
                    count};
}

static void fill(const sums_t *sums)
{
    for (int i = 0; i < sums->count; i++) {
        ((int32_t *)sums->buffer.expected)[i] = value_at(world_rank, (size_t)i);
    }
    buffer_upload(&sums->buffer);
}

static void check(const sums_t *sums)
{
    for (int i = 0; i < sums->count; i++) {
        for (int rank = 0; rank < world_size; rank++) {
            ((int32_t *)sums->buffer.expected)[i] +=
                rank != world_rank ? value_at(rank, (size_t)i) : 0;
        }
    }
    buffer_check(&sums->buffer);
}

static void start_in_pieces(const sums_t *sums, int pieces, MPI_Request *requests)
{
    const int count = sums->count / pieces;
    for (int i = 0; i < pieces; i++) {
        MPI_Iallreduce(MPI_IN_PLACE, (int32_t *)sums->buffer.data + (size_t)i * count, count,
                       MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[i]);
    }
}

/* Ranks meet through Open MPI, and so only inside MPI calls. */
static void connect(const sums_t *sums, int pieces)
{
    buffer_upload(&sums->buffer);
    MPI_Allreduce(MPI_IN_PLACE, sums->buffer.data, sums->count / pieces, MPI_INT, MPI_SUM,
                  MPI_COMM_WORLD);
}

/*
 * Of the last request, on all ranks. They test one after the other, or they could finish the call
 * together in their first tests. What is enough time depends on the machine, so callers double it.
 */
static bool first_test_is_true(unsigned seconds, int count, MPI_Request *requests)
{
    EXPECT(seconds <= 32, "the first test is never true");
    usleep(seconds * 600000 + (unsigned)world_rank * 50000);
    int is_done;
    int all_were_done;
    MPI_Test(&requests[count - 1], &is_done, MPI_STATUS_IGNORE);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    MPI_Allreduce(&is_done, &all_were_done, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    return all_were_done;
}

static void expect_first_test(const sums_t *sums, int count, MPI_Request *requests, bool restarts)
{
    bool all_were_done = false;
    for (unsigned seconds = 1; !all_were_done; seconds *= 2) {
        fill(sums);
        MPI_Barrier(MPI_COMM_WORLD);
        if (restarts) {
            MPI_Startall(count, requests);
        } else {
            start_in_pieces(sums, count, requests);
        }
        all_were_done = first_test_is_true(seconds, count, requests);
        check(sums);
    }
}

static void first_test(void)
{
    sums_t sums = create_sums(GRADIENTS);
    MPI_Request request;
    connect(&sums, 1);
    expect_first_test(&sums, 1, &request, false);
    buffer_free(&sums.buffer);
}

/* More than advance at once. */
static void many_calls(void)
{
    MPI_Request requests[40];
    sums_t sums = create_sums(COUNT_OF(requests) * BUCKET);
    connect(&sums, COUNT_OF(requests));
    expect_first_test(&sums, COUNT_OF(requests), requests, false);
    buffer_free(&sums.buffer);
}

/* The short ones alone would not start the thread, and the long one's turn comes after theirs. */
static void behind_short_calls(void)
{
    enum {
        SHORT_CALLS = 17,
        SHORT = 8192
    };
    MPI_Request requests[SHORT_CALLS + 1];
    sums_t shorter = create_sums(SHORT_CALLS * SHORT);
    sums_t longer = create_sums(8 * BUCKET);
    connect(&shorter, SHORT_CALLS);
    connect(&longer, 1);
    bool all_were_done = false;
    for (unsigned seconds = 1; !all_were_done; seconds *= 2) {
        fill(&shorter);
        fill(&longer);
        MPI_Barrier(MPI_COMM_WORLD);
        usleep((unsigned)world_rank * 50000); /* so that no short call ends as it starts */
        start_in_pieces(&shorter, SHORT_CALLS, requests);
        start_in_pieces(&longer, 1, &requests[SHORT_CALLS]);
        all_were_done = first_test_is_true(seconds, COUNT_OF(requests), requests);
        check(&shorter);
        check(&longer);
    }
    buffer_free(&shorter.buffer);
    buffer_free(&longer.buffer);
}

static void persistent(void)
{
    sums_t sums = create_sums(8 * BUCKET);
    MPI_Request request;
    connect(&sums, 1);
    INIT(Allreduce)
    (MPI_IN_PLACE, sums.buffer.data, sums.count, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL,
     &request);
    for (int round = 0; round < 2; round++) {
        expect_first_test(&sums, 1, &request, true);
    }
    MPI_Request_free(&request);
    buffer_free(&sums.buffer);
}

static void few_tests(void)
{
    sums_t sums = create_sums(GRADIENTS);
    MPI_Request request;
    connect(&sums, 1);
    fill(&sums);
    MPI_Barrier(MPI_COMM_WORLD);
    start_in_pieces(&sums, 1, &request);
    usleep((unsigned)(world_rank * 50000 / world_size)); /* so that no two test at the same time */
    int tests = 0;
    for (int is_done = false; !is_done; tests++) {
        usleep(50000);
        MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    }
    printf("rank %d: %d tests\n", world_rank, tests);
    EXPECT(tests <= MOST_TESTS, "it took %d tests", tests);
    MPI_Barrier(MPI_COMM_WORLD);
    check(&sums);
    buffer_free(&sums.buffer);
}

/* On two ranks. The thread is started in the first mode. 1 + 2^-30 must round to 1. */
static void rounding(void)
{
    static float values[BUCKET];
    MPI_Allreduce(MPI_IN_PLACE, values, BUCKET, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); /* connects */
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < BUCKET; i++) {
            values[i] = world_rank == 0 ? 1 : 0x1p-30F;
        }
        fesetround(round == 0 ? FE_UPWARD : FE_TONEAREST);
        MPI_Request request;
        meet_if(world_rank == 1);
        MPI_Iallreduce(MPI_IN_PLACE, values, BUCKET, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD, &request);
        meet_if(world_rank == 0);
        /* Rank 0 is away from before rank 1 starts until it has finished, so its thread adds. */
        meet_if(world_rank == 0);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        meet_if(world_rank == 1);
        fesetround(FE_TONEAREST);
        for (int i = 0; i < BUCKET; i++) {
            EXPECT(values[i] == 1, "the sum is %a", values[i]);
        }
    }
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"first_test", first_test},
                            {"many_calls", many_calls},
                            {"behind_short_calls", behind_short_calls},
                            {"persistent", persistent},
                            {"few_tests", few_tests},
                            {"rounding", rounding}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
