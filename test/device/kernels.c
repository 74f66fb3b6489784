/*
 * Every combine kernel, through the driver, on a GPU or on the software device. All operands lie in
 * one arena, and the whole of it is compared, so a stray store shows too.
 */
#include "../oracle.h"
#include "support.h"

#include "cuda/operators.h"

#include <string.h>

enum {
    ARENA_BYTES = 1 << 20,
    LONG_ROW_BYTES = 9 << 10, /* two unrolled rounds of launch()'s grid, and a plain one */
};

typedef struct {
    const char *kernel, *operation, *type;
} names_t;

typedef struct {
    oracle_t oracle;
    CUfunction kernel;
    CUdeviceptr arena;
    batch_t batch;
    unsigned rows;
    unsigned addresses;
    size_t used;
    unsigned char before[ARENA_BYTES];
    unsigned char expected[ARENA_BYTES];
    unsigned char after[ARENA_BYTES];
} bench_t;

typedef struct {
    size_t bytes;
    unsigned destinations;
    unsigned sources;
    size_t misalignment; /* of the first operand */
    size_t skew;         /* what each further operand adds to it */
    bool in_place;       /* the first destination is the last source */
} row_t;

/* Reserves an operand in the arena, fills it, and returns its offset. */
static size_t new_operand(bench_t *bench, size_t bytes, size_t misalignment)
{
    const size_t size = bench->oracle.size;
    const size_t offset = (bench->used / KERNEL_VECTOR_BYTES + 2) * KERNEL_VECTOR_BYTES +
                          misalignment % KERNEL_VECTOR_BYTES;
    bench->used = offset + bytes;
    assert_true(bench->used + KERNEL_VECTOR_BYTES <= ARENA_BYTES);
    for (size_t i = offset; i < bench->used; i += size) {
        memset(&bench->before[i], (int)(i % 251), size); /* stays in a pair's padding */
        oracle_fill(&bench->oracle, &bench->before[i]);
    }
    memcpy(&bench->expected[offset], &bench->before[offset], bytes);
    return offset;
}

/* A result has the padding of the first source. */
static void predict(bench_t *bench, row_t row, const uint64_t *addresses)
{
    unsigned char *first = &bench->expected[addresses[0] - bench->arena];
    const void *sources[BATCH_ADDRESSES];
    for (size_t i = 0; i < row.bytes; i += bench->oracle.size) {
        for (unsigned s = 0; s < row.sources; s++) {
            sources[s] = &bench->before[addresses[row.destinations + s] - bench->arena + i];
        }
        memcpy(first + i, sources[0], bench->oracle.size);
        oracle_fold(&bench->oracle, first + i, sources, (int)row.sources);
    }
    for (unsigned d = 1; d < row.destinations; d++) {
        memcpy(&bench->expected[addresses[d] - bench->arena], first, row.bytes);
    }
}

static void add_row(bench_t *bench, row_t row)
{
    const unsigned operands = row.destinations + row.sources;
    assert_true(bench->rows < BATCH_ROWS && bench->addresses + operands <= BATCH_ADDRESSES);
    uint64_t *addresses = &bench->batch.addresses[bench->addresses];
    for (unsigned i = 0; i < operands; i++) {
        addresses[i] =
            bench->arena + new_operand(bench, row.bytes, row.misalignment + i * row.skew);
    }
    if (row.in_place) {
        addresses[0] = addresses[operands - 1];
    }
    predict(bench, row, addresses);
    bench->batch.rows[bench->rows++] =
        (batch_row_t){row.bytes, bench->addresses, row.destinations, row.sources};
    bench->addresses += operands;
}

/* Launches the rows added so far, and starts a new batch. */
static void check_batch(bench_t *bench)
{
    const size_t bytes = bench->used + KERNEL_VECTOR_BYTES;
    OK(cuMemcpy(bench->arena, (CUdeviceptr)bench->before, bytes));
    OK(launch(bench->kernel, &bench->batch, bench->rows, NULL));
    OK(cuMemcpy((CUdeviceptr)bench->after, bench->arena, bytes));
    assert_memory_equal(bench->after, bench->expected, bytes);
    memcpy(bench->expected, bench->before, bytes);
    bench->rows = bench->addresses = bench->used = 0;
}

/* A full batch of rows that are shorter than a few vectors, the empty one included. */
static void check_short_rows(bench_t *bench)
{
    const size_t size = bench->oracle.size;
    for (size_t i = 0; i < BATCH_ROWS; i++) {
        add_row(bench, (row_t){i * size, 1, 2, .misalignment = 5 * i * bench->oracle.alignment});
    }
    check_batch(bench);
}

static void check_alignments(bench_t *bench)
{
    const size_t size = bench->oracle.size;
    for (size_t offset = 0; offset < KERNEL_VECTOR_BYTES; offset += bench->oracle.alignment) {
        add_row(bench, (row_t){LONG_ROW_BYTES + size, 1, 2, .misalignment = offset});
        add_row(bench, (row_t){LONG_ROW_BYTES / 3, 1, 2, .skew = offset});
    }
    check_batch(bench);
}

static void check_operand_counts(bench_t *bench)
{
    const size_t size = bench->oracle.size;
    for (unsigned sources = 1; sources <= 8; sources++) {
        add_row(bench, (row_t){LONG_ROW_BYTES, 1 + sources % 3, sources, size,
                               .in_place = sources % 2 == 0});
    }
    add_row(bench,
            (row_t){LONG_ROW_BYTES, 2, 3, .skew = bench->oracle.alignment, .in_place = true});
    check_batch(bench);
    add_row(bench, (row_t){40 * size, 1, BATCH_ADDRESSES - 1, .misalignment = size});
    check_batch(bench);
}

static void check_reduction(void **state)
{
    static bench_t bench;
    memset(&bench, 0, sizeof bench);
    const names_t *names = *state;
    bench.oracle = oracle_for(names->operation, names->type);
    bench.kernel = load_kernel(names->kernel);

    const CUdeviceptr on_device = bench.arena = new_device_buffer(ARENA_BYTES, 0);
    check_short_rows(&bench);
    check_alignments(&bench);
    check_operand_counts(&bench);
    OK(cuMemFree(on_device));

    bench.arena = (CUdeviceptr)new_pinned_buffer(ARENA_BYTES, 0);
    check_operand_counts(&bench);
    OK(cuMemFreeHost((void *)bench.arena));
}

#define REDUCTION_TEST(operation, T) \
    {.name = #operation "_" #T,      \
     .test_func = check_reduction,   \
     .initial_state = &(names_t){"combine_" #operation "_" #T, #operation, #T}},

int main(void)
{
    require_device();
    CUcontext context = new_context(0);
    const struct CMUnitTest kernels[] = {FOR_EACH_REDUCTION(REDUCTION_TEST)};
    const int failures = cmocka_run_group_tests(kernels, NULL, NULL);
    return failures != 0 || cuCtxDestroy(context) != CUDA_SUCCESS;
}
