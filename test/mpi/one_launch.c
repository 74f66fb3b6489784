/*
 * Short sums on GPUs, under all that can keep one kernel from finishing them. The operands are
 * floats whose order shows in the sum, and mesh folds them from left to right.
 */
#include <unistd.h>

#include "trial.h"

enum {
    SHORT = 100,
    LONG = 40000 /* scatter, fold and gather */
};

typedef struct {
    buffer_t input, output;
    int count, salt;
    MPI_Request request;
} sum_t;

static float operand(int rank, size_t index)
{
    return (float)(value_at(rank, index) - 32768) / (float)(3 + 1000 * (rank % 3));
}

/* Odd salts are summed in place. */
static sum_t start_sum(MPI_Comm comm, int count, int salt, memory_t memory)
{
    const size_t bytes = (size_t)count * sizeof(float);
    const bool in_place = salt % 2 == 1;
    sum_t sum = {buffer_create(memory, bytes, 0), buffer_create(memory, bytes, 0), count, salt,
                 MPI_REQUEST_NULL};
    float *values = in_place ? sum.output.expected : sum.input.expected;
    for (int i = 0; i < count; i++) {
        values[i] = operand(world_rank, (size_t)i + (size_t)salt);
    }
    buffer_upload(&sum.input);
    buffer_upload(&sum.output);
    CUDA_OK(cuStreamSynchronize(NULL));
    EXPECT(MPI_Iallreduce(in_place ? MPI_IN_PLACE : sum.input.data, sum.output.data, count,
                          MPI_FLOAT, MPI_SUM, comm, &sum.request) == MPI_SUCCESS,
           "the call did not start");
    return sum;
}

static void finish_sum(sum_t *sum)
{
    set_context("a sum of %d with salt %d", sum->count, sum->salt);
    EXPECT(MPI_Wait(&sum->request, MPI_STATUS_IGNORE) == MPI_SUCCESS, "the call failed");
    float *values = sum->output.expected;
    for (int i = 0; i < sum->count; i++) {
        values[i] = operand(0, (size_t)i + (size_t)sum->salt);
        for (int rank = 1; rank < world_size; rank++) {
            values[i] += operand(rank, (size_t)i + (size_t)sum->salt);
        }
    }
    buffer_check_and_free(&sum->input);
    buffer_check_and_free(&sum->output);
}

static void sum_once(MPI_Comm comm, int count, int salt, memory_t memory)
{
    use_gpu(world_rank);
    sum_t sum = start_sum(comm, count, salt, memory);
    finish_sum(&sum);
}

static void every_way(void)
{
    for (int salt = 0; salt < 8; salt++) {
        sum_once(MPI_COMM_WORLD, salt % 4 < 2 ? SHORT : LONG, salt, DEVICE);
    }
}

static void mixed_memory(void)
{
    const memory_t kinds[] = {DEVICE, HOST, MANAGED, DEVICE, POOL, PINNED, VMM};
    for (int salt = 0; salt < 2 * COUNT_OF(kinds); salt++) {
        sum_once(MPI_COMM_WORLD, salt % 4 < 2 ? SHORT : LONG, salt,
                 world_rank == salt % world_size ? kinds[salt / 2] : DEVICE);
    }
}

/* The last rank arrives, and so the others launch. It tests first, and so cannot launch yet. */
static sum_t start_with_last_rank_first(MPI_Comm comm, int count, int salt)
{
    const bool is_last = world_rank == world_size - 1;
    meet_if(!is_last);
    sum_t sum = start_sum(comm, count, salt, DEVICE);
    for (int tests = 0, is_complete; is_last && tests < 10; tests++) {
        MPI_Test(&sum.request, &is_complete, MPI_STATUS_IGNORE);
    }
    meet_if(is_last);
    return sum;
}

static void late_rank(void)
{
    const bool is_late = world_rank == world_size - 1;
    sum_once(MPI_COMM_WORLD, LONG, 0, DEVICE);
    sleep(is_late ? 1 : 0);
    sum_once(MPI_COMM_WORLD, LONG, 1, DEVICE);
    sum_t sum = start_with_last_rank_first(MPI_COMM_WORLD, LONG, 3);
    sleep(is_late ? 2 : 0);
    finish_sum(&sum);
}

/* With a timeout of a second. A free waits for all of the GPU's kernels. */
static void absent_rank(void)
{
    MPI_Comm comm = forgiving_comm();
    sum_once(comm, LONG, 0, DEVICE);
    sum_t sum = start_with_last_rank_first(comm, LONG, 1);
    const bool is_absent = world_rank == world_size - 1;
    meet_if(is_absent);
    expect_error(MPI_Wait(&sum.request, MPI_STATUS_IGNORE), "no progress for 1 s; rank 2 on ");
    buffer_free(&sum.input);
    buffer_free(&sum.output);
    meet_if(!is_absent);
    MPI_Comm_free(&comm);
}

/* More calls than the pool has room for, which odd ranks take in another order. */
static void opposite_orders(void)
{
    enum {
        CALLS = 6
    };
    MPI_Comm comms[] = {fresh_comm(), fresh_comm()};
    sum_once(comms[0], SHORT, 0, DEVICE);
    sum_once(comms[1], SHORT, 0, DEVICE);
    for (int calls = 1; calls <= CALLS; calls += CALLS - 1) {
        sum_t sums[2 * CALLS];
        for (int i = 0; i < 2 * calls; i++) {
            const int which = (i / calls + world_rank) % 2;
            sums[i] = start_sum(comms[which], LONG, 2 * (i % calls) + which, DEVICE);
        }
        for (int i = 2 * calls - 1; i >= 0; i--) {
            finish_sum(&sums[i]);
        }
    }
    MPI_Comm_free(&comms[0]);
    MPI_Comm_free(&comms[1]);
}

/* Each call finds the words of the one before. No rank waits for the others between them. */
static void in_a_row(void)
{
    enum {
        CALLS = 10000,
        COUNT = 8
    };
    buffer_t sums = buffer_create(DEVICE, (size_t)CALLS * COUNT * sizeof(float), 0);
    float *values = sums.expected;
    for (size_t i = 0; i < (size_t)CALLS * COUNT; i++) {
        values[i] = operand(world_rank, i);
    }
    buffer_upload(&sums);
    for (size_t call = 0; call < CALLS; call++) {
        MPI_Allreduce(MPI_IN_PLACE, (float *)sums.data + call * COUNT, COUNT, MPI_FLOAT, MPI_SUM,
                      MPI_COMM_WORLD);
    }
    for (size_t i = 0; i < (size_t)CALLS * COUNT; i++) {
        values[i] = operand(0, i);
        for (int rank = 1; rank < world_size; rank++) {
            values[i] += operand(rank, i);
        }
    }
    buffer_check_and_free(&sums);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"every_way", every_way},
                            {"mixed_memory", mixed_memory},
                            {"late_rank", late_rank},
                            {"absent_rank", absent_rank},
                            {"opposite_orders", opposite_orders},
                            {"in_a_row", in_a_row}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
