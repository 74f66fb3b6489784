/* The host's reductions, against the oracle that the kernels are held to. */
#include "engine/host_fold.h"

#include <math.h>

#include "../oracle.h"
#include "unit.h"

enum {
    SOURCES = 4,
    BYTES = 20016,     /* several chunks and a ragged end */
    ROW_BYTES = 20096, /* whole cache lines, with room to shift an operand */
};

typedef struct {
    const char *operation, *type;
} names_t;

#define NAME(operation, T) {#operation, #T},

static const char *const simd_names[] = {
    [SIMD_BASELINE] = "the baseline", [SIMD_AVX2] = "AVX2", [SIMD_AVX512] = "AVX-512"};

/* Operand i starts i * skew bytes into a cache line. */
static void check(simd_t simd, reduction_t reduction, names_t names, int sources, size_t skew)
{
    static _Alignas(64) char rows[SOURCES][ROW_BYTES];
    static char copy[BYTES], expected[BYTES];
    char *operands[SOURCES];
    for (int i = 0; i < SOURCES; i++) {
        operands[i] = rows[i] + i * skew;
    }
    /* Folds of an even number of sources are last ones. */
    const unsigned divisor = reduction_is_average(reduction) && sources % 2 == 0 ? 7 : 0;
    oracle_t oracle = oracle_for(names.operation, names.type);
    oracle.divisor = divisor;
    const int weights[SOURCES] = {3, 1, 200, 5};
    oracle.weights = reduction_is_weighted(reduction) ? weights : NULL;
    for (size_t offset = 0; offset < BYTES; offset += oracle.size) {
        const void *elements[SOURCES];
        for (int i = 0; i < sources; i++) {
            elements[i] = operands[i] + offset;
            oracle_fill(&oracle, operands[i] + offset);
        }
        memcpy(expected + offset, elements[0], oracle.size); /* for its padding */
        oracle_fold(&oracle, expected + offset, elements, sources);
    }
    /* The result replaces the last operand, which must be read first. */
    void *to[] = {operands[sources > 1 ? sources - 1 : 1], copy};
    const fold_t fold = {BYTES,   to,      LENGTH(to), (const void *const *)operands,
                         sources, divisor, weights};
    host_fold_with(simd, reduction, &fold);
    if (memcmp(to[0], expected, BYTES) != 0 || memcmp(copy, expected, BYTES) != 0) {
        fail_msg("%s of %d sources of %s, skewed by %zu, is wrong", names.operation, sources,
                 names.type, skew);
    }
}

static void every_reduction(void **state)
{
    (void)state;
    const names_t all[] = {FOR_EACH_REDUCTION(NAME)};
    for (simd_t simd = SIMD_BASELINE; simd <= host_widest_simd(); simd++) {
        print_message("# with %s\n", simd_names[simd]);
        for (reduction_t reduction = 0; reduction < REDUCTION_COUNT; reduction++) {
            for (int sources = 1; sources <= SOURCES; sources++) {
                check(simd, reduction, all[reduction], sources, 1);
            }
            /* The destination is off a cache line by whole elements, so a short chunk leads. */
            check(simd, reduction, all[reduction], 2, sizeof(complex_f64));
        }
    }
}

/* In both orders, since the ranks of a schedule differ in which operand is their own. */
static void expect_result(reduction_t reduction, size_t bytes, const void *a, const void *b,
                          const void *expected)
{
    for (int swapped = 0; swapped < 2; swapped++) {
        complex_f64 result;
        const void *from[] = {swapped ? b : a, swapped ? a : b};
        host_fold(reduction,
                  &(fold_t){bytes, (void *[]){&result}, 1, from, .sources = LENGTH(from)});
        assert_memory_equal(&result, expected, bytes);
    }
}

#define EXPECT_RESULT(name, T, ...)                                                  \
    do {                                                                             \
        const T row[] = {__VA_ARGS__};                                               \
        expect_result(REDUCTION_##name##_##T, sizeof(T), &row[0], &row[1], &row[2]); \
    } while (0)

/* What docs/types.md promises, in figures that owe nothing to the oracle. */
static void documented_results(void **state)
{
    (void)state;
    EXPECT_RESULT(maxloc, f32_i32, {7, 2}, {7, -1}, {7, -1});
    EXPECT_RESULT(maxloc, f32_i32, {-0.0F, 1}, {0.0F, 2}, {0.0F, 1});
    EXPECT_RESULT(minloc, f32_i32, {0.0F, 1}, {-0.0F, 2}, {-0.0F, 1});
    EXPECT_RESULT(maxloc, f32_i32, {INFINITY, 1}, {-NAN, 2}, {NAN, 2});
    EXPECT_RESULT(minloc, f64_f64, {NAN, 3}, {-NAN, 2}, {NAN, 2});
    EXPECT_RESULT(prod, complex_f64, {1, 2}, {3, 4}, {-5, 10});
    EXPECT_RESULT(prod, complex_f32, {INFINITY, INFINITY}, {1, 0}, {NAN, NAN});
    EXPECT_RESULT(sum, fp16, {0x6800}, {0x3c00}, {0x6800});  /* 2048 + 1 = 2048 */
    EXPECT_RESULT(sum, fp16, {0x6801}, {0x3c00}, {0x6802});  /* 2050 + 1 = 2052 */
    EXPECT_RESULT(sum, fp16, {0x7bff}, {0x4c00}, {0x7c00});  /* 65504 + 16 overflows */
    EXPECT_RESULT(sum, fp16, {0x7c00}, {0xfc00}, {0x7e00});  /* infinities cancel to the NaN */
    EXPECT_RESULT(prod, fp16, {0x0003}, {0x3800}, {0x0002}); /* half of a subnormal */
    EXPECT_RESULT(sum, bf16, {0x4381}, {0x3f80}, {0x4382});  /* 258 + 1 = 260 */
    EXPECT_RESULT(max, bf16, {0xffff}, {0x7f80}, {0x7fc0});
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_reduction),
                                       cmocka_unit_test(documented_results)};
    return cmocka_run_group_tests_name("host_fold", tests, NULL, NULL);
}
