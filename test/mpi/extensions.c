/* What libgpuring adds to MPI: averages and alltoallvc. And the info key for the algorithm. */
#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "../oracle.h"
#include "gpuring.h"
#include "trial.h"

typedef struct {
    const char *name; /* the oracle's */
    MPI_Datatype type;
    int numbers; /* in one element */
    MPI_User_function *function;
} average_t;

static MPI_Op operator_of(MPI_User_function *function, bool commutes)
{
    MPI_Op op;
    MPI_Op_create(function, commutes, &op);
    return op;
}

/* Whole numbers below 32, so that all partial sums of floats are exact. */
static double operand_of(int rank, size_t index)
{
    return value_at(rank, index) % 32;
}

static void write_operand(const oracle_t *oracle, void *to, int rank, size_t index)
{
    oracle_write(oracle, to, operand_of(rank, index));
}

/*
 * Each fold rounds a mean below 32 by half a place at most, and passes on its share of the errors
 * before it. A wrong weight is off by far more in some elements.
 */
static void check_half_average(const oracle_t *oracle, const void *element, size_t index)
{
    double mean = 0;
    for (int rank = 0; rank < world_size; rank++) {
        mean += operand_of(rank, index) / world_size;
    }
    const double half_a_place = oracle->first.kind == 'b' ? 0x1p-4 : 0x1p-7;
    const double got = oracle_read(oracle, element);
    EXPECT(fabs(got - mean) <= half_a_place * (world_size + 1) / 2, "number %zu is %g, not %g",
           index, got, mean);
}

static void average_once(MPI_Comm comm, average_t kind, function_t function, int count,
                         memory_t memory, bool in_place)
{
    set_context("%s of %d %s", function_names[function], count, kind.name);
    oracle_t oracle = oracle_for("avg", kind.name);
    oracle.divisor = (unsigned)world_size;
    const int root = count % world_size;
    const size_t own = (size_t)count * (size_t)kind.numbers;
    const size_t all = function == REDUCE_SCATTER_BLOCK ? own * (size_t)world_size : own;
    const bool gets = function != REDUCE || world_rank == root;
    in_place &= gets;
    buffer_t input = buffer_create(memory, all * oracle.size, 0);
    buffer_t output = buffer_create(memory, all * oracle.size, 0);
    for (size_t i = 0; i < all; i++) {
        write_operand(&oracle, (char *)(in_place ? output : input).expected + i * oracle.size,
                      world_rank, i);
    }
    buffer_upload(&input);
    buffer_upload(&output);

    MPI_Op op = operator_of(kind.function, true);
    const void *from = in_place ? MPI_IN_PLACE : input.data;
    MPI_Request request = MPI_REQUEST_NULL;
    if (function == ALLREDUCE) {
        MPI_Allreduce(from, output.data, count, kind.type, op, comm);
    } else if (function == REDUCE) {
        MPI_Ireduce(from, output.data, count, kind.type, op, root, comm, &request);
    } else {
        MPI_Reduce_scatter_block(from, output.data, count, kind.type, op, comm);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
    MPI_Op_free(&op);

    const size_t first = function == REDUCE_SCATTER_BLOCK ? own * (size_t)world_rank : 0;
    const bool is_half = oracle.size == sizeof(uint16_t);
    char *results = allocate_array((int)all, oracle.size);
    buffer_download(&output, results);
    for (size_t i = 0; gets && is_half && i < own; i++) {
        check_half_average(&oracle, results + i * oracle.size, first + i);
        memcpy((char *)output.expected + i * oracle.size, results + i * oracle.size, oracle.size);
    }
    free(results);
    for (size_t i = 0; gets && !is_half && i < own; i++) {
        double operands[16];
        const void *sources[COUNT_OF(operands)];
        for (int rank = 0; rank < world_size; rank++) {
            write_operand(&oracle, &operands[rank], rank, first + i);
            sources[rank] = &operands[rank];
        }
        oracle_fold(&oracle, (char *)output.expected + i * oracle.size, sources, world_size);
    }
    buffer_check_and_free(&input);
    buffer_check_and_free(&output);
}

static void averages(void)
{
    const average_t kinds[] = {{"f32", MPI_FLOAT, 1, gpuring_avg},
                               {"f64", MPI_DOUBLE, 1, gpuring_avg},
                               {"bf16", MPI_UINT16_T, 1, gpuring_bf16_avg},
                               {"fp16", MPI_UINT32_T, 2, gpuring_fp16_avg},
                               {"f64", MPI_C_DOUBLE_COMPLEX, 2, gpuring_avg}};
    const char *const algorithms[] = {"auto", "ring",         "tree",     "rhd",
                                      "mesh", "nhr",          "binomial", "one_launch",
                                      "star", "hierarchical", "chain",    "nb"};
    const function_t functions[] = {ALLREDUCE, REDUCE, REDUCE_SCATTER_BLOCK};
    EXPECT(world_size <= 8, "sums are exact on at most 8 ranks");
    MPI_Comm comm = fresh_comm();
    for (int a = 0; a < COUNT_OF(algorithms); a++) {
        set_algorithm(comm, algorithms[a]);
        for (int i = 0; i < 6; i++) {
            const bool on_host = i >= 3 && (a % 2 == 0 || world_rank == 1);
            average_once(comm, kinds[(a + i) % COUNT_OF(kinds)], functions[i % 3],
                         (a + i) % 4 == 0 ? 1 : 1500 + i, on_host ? HOST : MEMORY,
                         (a + i) % 3 == 0);
        }
    }
    MPI_Comm_free(&comm);
}

#ifdef WITH_CUDA
static void measure_allreduce(MPI_Op op, buffer_t buffer, uint64_t costs[2])
{
    const char *const names[] = {"launches", "local_read_bytes"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        costs[i] = device_counter(names[i]);
    }
    MPI_Allreduce(MPI_IN_PLACE, buffer.data, (int)buffer.bytes / 4, MPI_FLOAT, op, MPI_COMM_WORLD);
    for (int i = 0; i < COUNT_OF(names); i++) {
        costs[i] = device_counter(names[i]) - costs[i];
    }
}

static void no_pass_of_its_own(void)
{
    buffer_t buffer = buffer_create(DEVICE, 1 << 20, 0);
    MPI_Op average = operator_of(gpuring_avg, true);
    uint64_t of_sum[2];
    uint64_t of_average[2];
    measure_allreduce(MPI_SUM, buffer, of_sum);
    measure_allreduce(MPI_SUM, buffer, of_sum);
    measure_allreduce(average, buffer, of_average);
    EXPECT(of_sum[0] > 0 && memcmp(of_sum, of_average, sizeof of_sum) == 0,
           "an average takes more launches or reads than a sum");
    MPI_Op_free(&average);
    buffer_free(&buffer);
}
#endif

static void a_short_average(void)
{
    average_once(MPI_COMM_WORLD, (average_t){"f32", MPI_FLOAT, 1, gpuring_avg}, ALLREDUCE, 1, HOST,
                 false);
}

static void refusals(void)
{
    MPI_Comm comm = forgiving_comm();
    MPI_Op average = operator_of(gpuring_avg, true);
    MPI_Op ordered = operator_of(gpuring_avg, false);
    float in = 1;
    float out = 0;
    expect_error(MPI_Scan(&in, &out, 1, MPI_FLOAT, average, comm), "serves only Allreduce");
    expect_error(MPI_Allreduce(&in, &out, 1, MPI_INT, average, comm), "a floating-point type");
    expect_error(MPI_Allreduce(&in, &out, 1, MPI_FLOAT, ordered, comm), "a commutative operator");
    set_algorithm(comm, "rign");
    expect_error(MPI_Allreduce(&in, &out, 1, MPI_FLOAT, MPI_SUM, comm),
                 "gpuring_algorithm is \"rign\": the algorithm");
    set_algorithm(comm, "auto");
    EXPECT(MPI_Allreduce(&in, &out, 1, MPI_FLOAT, average, comm) == MPI_SUCCESS && out == 1,
           "the communicator has not recovered");

    int *counts = allocate_array(world_size * world_size, sizeof *counts);
    for (int i = 0; i < world_size * world_size; i++) {
        counts[i] = -1;
    }
    expect_error(gpuring_alltoallvc(&in, counts, MPI_INT, &out, MPI_INT, comm), "is negative");
    for (int i = 0; i < world_size * world_size; i++) {
        counts[i] = INT_MAX;
    }
    expect_error(gpuring_alltoallvc(&in, counts, MPI_INT, &out, MPI_INT, comm), "begins beyond");
    free(counts);
    MPI_Op_free(&average);
    MPI_Op_free(&ordered);
    MPI_Comm_free(&comm);
}

/* Only the first of the two follows the key. */
static void one_communicator(void)
{
    MPI_Info info;
    MPI_Comm comm;
    MPI_Info_create(&info);
    MPI_Info_set(info, "gpuring_algorithm", " Allreduce:Tree, ");
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
    MPI_Info_free(&info);
    run_trial((trial_t){ALLREDUCE, comm, .count = 3});
    run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, .count = 3});
    MPI_Comm_free(&comm);
}

/* Empty, short and long blocks. */
static int count_between(int from, int to)
{
    return (int[]){0, 3, 5000}[(from + 2 * to) % 3] * (1 + from);
}

static void alltoallvc(void)
{
    int *counts = allocate_array(world_size * world_size, sizeof *counts);
    size_t sent = 0;
    size_t received = 0;
    for (int i = 0; i < world_size * world_size; i++) {
        counts[i] = count_between(i / world_size, i % world_size);
        sent += i / world_size == world_rank ? counts[i] : 0;
        received += i % world_size == world_rank ? counts[i] : 0;
    }
    buffer_t input = buffer_create(MEMORY, sent * sizeof(int32_t), 0);
    buffer_t output = buffer_create(MEMORY, received * sizeof(int32_t), 0);
    int32_t *next = input.expected;
    for (int to = 0; to < world_size; to++) {
        for (int i = 0; i < count_between(world_rank, to); i++) {
            *next++ = value_at(world_rank * world_size + to, (size_t)i);
        }
    }
    buffer_upload(&input);
    buffer_upload(&output);
    EXPECT(gpuring_alltoallvc(input.data, counts, MPI_INT32_T, output.data, MPI_INT32_T,
                              MPI_COMM_WORLD) == MPI_SUCCESS,
           "the call failed");
    next = output.expected;
    for (int from = 0; from < world_size; from++) {
        for (int i = 0; i < count_between(from, world_rank); i++) {
            *next++ = value_at(from * world_size + world_rank, (size_t)i);
        }
    }
    buffer_check_and_free(&input);
    buffer_check_and_free(&output);
    free(counts);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"averages", averages},
#ifdef WITH_CUDA
                            {"no_pass_of_its_own", no_pass_of_its_own},
#endif
                            {"a_short_average", a_short_average},
                            {"refusals", refusals},
                            {"one_communicator", one_communicator},
                            {"alltoallvc", alltoallvc}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
