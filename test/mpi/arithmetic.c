/* What docs/types.md and docs/extensions.md promise at every length, on any layout, in any mode. */
#include <float.h>
#include <math.h>

#include "float_mode.h"
#include "gpuring.h"
#include "trial.h"

/* Open MPI's algorithms get the first two, and a schedule the last. */
static const int counts[] = {1, 7, 4097};

typedef struct {
    MPI_Op op;
    MPI_Datatype type;
    size_t bytes;                                             /* of an element, with its padding */
    const void *own;                                          /* this rank's operand */
    void (*check)(const void *element, const void *expected); /* or NULL, to compare bits */
    const void *expected;
} case_t;

static void reduce_once(case_t test, int count, memory_t memory, form_t form)
{
    set_context("%d elements of %zu bytes in %s memory, form %d", count, test.bytes,
                memory_names[memory], form);
    buffer_t buffer = buffer_create(memory, (size_t)count * test.bytes, 0);
    char *elements = buffer.expected;
    for (int i = 0; i < count; i++) {
        memcpy(elements + (size_t)i * test.bytes, test.own, test.bytes);
    }
    buffer_upload(&buffer);

    /* Each rank has another mode, and rank 0 the default. */
    float_mode_set((unsigned)(world_rank * (FLUSH_TO_ZERO | ROUND_UP | TRAP)) % FLOAT_MODES);
    if (form == BLOCKING) {
        MPI_Allreduce(MPI_IN_PLACE, buffer.data, count, test.type, test.op, MPI_COMM_WORLD);
    } else {
        MPI_Request request;
        MPI_Iallreduce(MPI_IN_PLACE, buffer.data, count, test.type, test.op, MPI_COMM_WORLD,
                       &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    float_mode_check_and_reset();

    buffer_accept(&buffer, 0);
    for (int i = 0; i < count; i++) {
        const char *element = elements + (size_t)i * test.bytes;
        if (test.check != NULL) {
            test.check(element, test.expected);
        } else {
            EXPECT(memcmp(element, test.expected, test.bytes) == 0, "element %d is wrong", i);
        }
    }
    buffer_check_and_free(&buffer);
}

static void reduce(case_t test)
{
    for (int i = 0; i < COUNT_OF(counts); i++) {
        for (memory_t memory = HOST; memory <= MEMORY; memory++) {
            reduce_once(test, counts[i], memory, BLOCKING);
            reduce_once(test, counts[i], memory, NONBLOCKING);
        }
    }
}

#define EXPECT_RESULT(op, type, T, own, expected) \
    reduce((case_t){op, type, sizeof(T), &(T){own}, NULL, &(T){expected}})

static void nans_and_zeros(void)
{
    for (int odd = 0; odd < world_size; odd++) {
        const bool is_odd = world_rank == odd;
        EXPECT_RESULT(MPI_MAX, MPI_DOUBLE, double, is_odd ? -NAN : world_rank + 1.0, NAN);
        EXPECT_RESULT(MPI_MIN, MPI_FLOAT, float, is_odd ? -0.0F : 0.0F, -0.0F);
    }
    EXPECT_RESULT(MPI_SUM, MPI_FLOAT, float, world_rank == 0 ? INFINITY : -INFINITY, NAN);
}

static void subnormals_and_rounding(void)
{
    EXPECT_RESULT(MPI_SUM, MPI_FLOAT, float, FLT_TRUE_MIN, FLT_TRUE_MIN *(float)world_size);
    EXPECT_RESULT(MPI_MAX, MPI_DOUBLE, double, DBL_TRUE_MIN *world_rank,
                  DBL_TRUE_MIN *(world_size - 1));
    EXPECT_RESULT(MPI_SUM, MPI_DOUBLE, double, world_rank == 0 ? 1 : 0x1p-80, 1);
    EXPECT_RESULT(MPI_PROD, MPI_FLOAT, float, FLT_MAX, INFINITY);
}

/* By value and sign, since only some of a long double's bytes mean anything. */
static void check_long_double(const void *element, const void *expected)
{
    const long double got = *(const long double *)element;
    const long double wanted = *(const long double *)expected;
    EXPECT((got == wanted || (isnan(got) && isnan(wanted))) && !signbit(got) == !signbit(wanted),
           "a result is %La, not %La", got, wanted);
}

static void check_complex(const void *element, const void *expected)
{
    check_long_double(element, expected);
    check_long_double((const long double *)element + 1, (const long double *)expected + 1);
}

typedef struct {
    long double value;
    int index;
} long_pair_t;

static void check_pair(const void *element, const void *expected)
{
    check_long_double(element, expected);
    const int index = ((const long_pair_t *)element)->index;
    EXPECT(index == ((const long_pair_t *)expected)->index, "an index is %d", index);
}

static void reduce_long_double(MPI_Op op, long double own, long double expected)
{
    reduce((case_t){op, MPI_LONG_DOUBLE, sizeof own, &own, check_long_double, &expected});
}

/* A double could not hold the results. */
static void long_double(void)
{
    EXPECT(world_size == 3, "run this on three ranks");
    const long double tiny = 0x1p-60L;
    reduce_long_double(MPI_SUM, world_rank == 0 ? 1 + tiny : 1, 3 + tiny);
    reduce_long_double(MPI_SUM, world_rank == 0 ? 1 : 0x1p-200L, 1);
    reduce_long_double(MPI_MIN, world_rank == 2 ? 1 + tiny : 2, 1 + tiny);
    reduce_long_double(MPI_MIN, world_rank == 1 ? -0.0L : 0.0L, -0.0L);
    reduce_long_double(MPI_MAX, world_rank == 1 ? 0.0L : -0.0L, 0.0L);
    reduce_long_double(MPI_MAX, world_rank == 1 ? -NAN : 1.0L, NAN);

    const long double factors[][2] = {{1 + tiny, 0}, {2, 1}, {0, 1}};
    reduce((case_t){MPI_PROD, MPI_C_LONG_DOUBLE_COMPLEX, sizeof factors[0], factors[world_rank],
                    check_complex, (long double[]){-1 - tiny, 2 + 2 * tiny}});
    static const long_pair_t pairs[] = {{5, 0}, {NAN, 2}, {-NAN, 1}};
    reduce((case_t){MPI_MAXLOC, MPI_LONG_DOUBLE_INT, sizeof pairs[0], &pairs[world_rank],
                    check_pair, &(long_pair_t){NAN, 1}});
}

#ifdef MPI_REAL16
/* The bits of IEEE 754's binary128. The last place of a number from 2 to 4 is `low` = 1. */
typedef struct {
    uint64_t low, high;
} binary128_t;

static void real16(void)
{
    EXPECT(world_size == 3, "run this on three ranks");
    const binary128_t one_and_a_half = {0, 0x3fff800000000000};
    const binary128_t two_and_a_half = {0, 0x4000400000000000};
    const binary128_t three_and_a_half = {0, 0x4000c00000000000};
    const binary128_t seven_and_a_half = {0, 0x4001e00000000000};
    const binary128_t just_above = {1, two_and_a_half.high};
    const binary128_t terms[] = {one_and_a_half, two_and_a_half, three_and_a_half};
    const size_t bytes = sizeof(binary128_t);
    reduce((case_t){MPI_SUM, MPI_REAL16, bytes, &terms[world_rank], NULL, &seven_and_a_half});
    reduce((case_t){MPI_MAX, MPI_REAL16, bytes, world_rank == 1 ? &just_above : &two_and_a_half,
                    NULL, &just_above});

    /* 1.5 * 2.5i * 3.5i = -13.125 */
    const binary128_t zero = {0, 0};
    const binary128_t factors[][2] = {
        {one_and_a_half, zero}, {zero, two_and_a_half}, {zero, three_and_a_half}};
    reduce((case_t){MPI_PROD, MPI_COMPLEX32, 2 * bytes, factors[world_rank], NULL,
                    (binary128_t[]){{0, 0xc002a40000000000}, zero}});
}
#endif

enum {
    FINITE_BF16 = 0x7f80,
    FINITE_FP16 = 0x7c00,
    SIGN = 0x8000
};

/* Every finite number, from the least subnormal to the greatest, is its own average. */
static void average_equal_numbers(MPI_User_function *function, int finite, memory_t memory,
                                  MPI_Comm comm)
{
    buffer_t buffer = buffer_create(memory, (size_t)finite * sizeof(uint16_t), 0);
    uint16_t *numbers = buffer.expected;
    for (int i = 0; i < finite; i++) {
        numbers[i] = (uint16_t)(i % 3 == 0 ? i | SIGN : i);
    }
    buffer_upload(&buffer);
    MPI_Op average;
    MPI_Op_create(function, true, &average);
    MPI_Allreduce(MPI_IN_PLACE, buffer.data, finite, MPI_UINT16_T, average, comm);
    MPI_Op_free(&average);
    buffer_check_and_free(&buffer);
}

static void equal_halves(void)
{
    const char *const algorithms[] = {"auto", "ring", "tree",  "rhd",          "nhr",
                                      "nb",   "mesh", "chain", "hierarchical", "one_launch"};
    MPI_Comm comm = fresh_comm();
    for (int i = 0; i < COUNT_OF(algorithms); i++) {
        set_algorithm(comm, algorithms[i]);
        for (memory_t memory = HOST; memory <= MEMORY; memory++) {
            set_context("%s in %s memory", algorithms[i], memory_names[memory]);
            average_equal_numbers(gpuring_fp16_avg, FINITE_FP16, memory, comm);
            average_equal_numbers(gpuring_bf16_avg, FINITE_BF16, memory, comm);
        }
    }
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"nans_and_zeros", nans_and_zeros},
                            {"subnormals_and_rounding", subnormals_and_rounding},
                            {"long_double", long_double},
#ifdef MPI_REAL16
                            {"real16", real16},
#endif
                            {"equal_halves", equal_halves}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
