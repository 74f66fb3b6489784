/*
 * Every combine kernel, through the driver, on a GPU or on the software device. All operands lie in
 * one arena, and the whole of it is compared, so a stray store shows too. Then how the product
 * loads and launches them.
 */
#include "../oracle.h"
#include "support.h"

#undef IN_CONTEXT /* gpu.h has its own */
#include "cuda/driver.h"
#include "cuda/reduction.h"
#include "gpuring_sim.h"

#include <dlfcn.h>
#include <string.h>

enum {
    ARENA_BYTES = 4 << 20,
    FEW_VECTORS = KERNEL_LOADS / KERNEL_FEW_SOURCES, /* of a thread, in each operand */
    MANY_VECTORS = KERNEL_LOADS / KERNEL_MANY_SOURCES,
    BLOCK_BYTES = KERNEL_THREADS * KERNEL_VECTOR_BYTES, /* a vector for each thread */
    GUARD = 0xc3,
    WARP_BYTES = WARP_THREADS * KERNEL_VECTOR_BYTES,
};

typedef struct {
    const char *kernel, *operation, *type;
} names_t;

typedef struct {
    oracle_t oracle;
    bool is_average, is_weighted;
    CUfunction kernel;
    CUdeviceptr arena;
    weighted_batch_t argument;
    unsigned rows;
    unsigned addresses;
    unsigned most_blocks;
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
    uint64_t shifted;    /* a bit for each operand that lies one word further still */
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

/* Launches the rows added so far, and starts a new batch. */
static void check_batch(bench_t *bench)
{
    const size_t bytes = bench->used + KERNEL_VECTOR_BYTES;
    OK(cuMemcpy(bench->arena, (CUdeviceptr)bench->before, bytes));
    OK(launch(bench->kernel, &bench->argument.batch, bench->rows, bench->most_blocks, NULL));
    OK(cuMemcpy((CUdeviceptr)bench->after, bench->arena, bytes));
    if (memcmp(bench->after, bench->expected, bytes) != 0) { /* far quicker than cmocka's loop */
        assert_memory_equal(bench->after, bench->expected, bytes);
    }
    memset(bench->before, GUARD, bytes);
    memset(bench->expected, GUARD, bytes);
    bench->rows = bench->addresses = bench->used = 0;
}

/* Checks the batch first if it is full. */
static void add_row(bench_t *bench, row_t row)
{
    const unsigned operands = row.destinations + row.sources;
    if (!batch_has_room((int)bench->rows, (int)bench->addresses, (int)operands,
                        KERNEL_ANY_BLOCKS)) {
        check_batch(bench);
    }
    assert_true(bench->addresses + operands <= BATCH_ADDRESSES);
    uint64_t *addresses = &bench->argument.batch.addresses[bench->addresses];
    for (unsigned i = 0; i < operands; i++) {
        const size_t shift = (row.shifted & 1) * bench->oracle.alignment;
        const size_t misalignment = row.misalignment + i * row.skew + shift;
        row.shifted >>= 1;
        addresses[i] = bench->arena + new_operand(bench, row.bytes, misalignment);
    }
    if (row.in_place) {
        addresses[0] = addresses[operands - 1];
    }
    /* Every other row of an average is a last fold. */
    bench->argument.batch.divided_rows = 0xaaaaaaaaaaaaaaaa;
    bench->argument.batch.divisor = 7;
    bench->oracle.divisor =
        bench->is_average && bench->rows % 2 == 1 ? bench->argument.batch.divisor : 0;
    int weights[BATCH_ROW_SOURCES];
    for (unsigned i = 0; i < row.sources; i++) {
        weights[i] = 1 + (int)(bench->rows + 3 * i) % 11;
    }
    float *factors = &bench->argument.factors[bench->addresses];
    factors[0] = fold_factors(&(fold_t){.sources = (int)row.sources, .weights = weights},
                              &factors[row.destinations]);
    bench->oracle.weights = bench->is_weighted ? weights : NULL;
    predict(bench, row, addresses);
    bench->oracle.weights = NULL;
    bench->argument.batch.rows[bench->rows++] = (batch_row_t){.bytes = row.bytes,
                                                              .first_address = bench->addresses,
                                                              .destinations = row.destinations,
                                                              .sources = row.sources};
    bench->addresses += operands;
}

/* Rows that are shorter than a few vectors, the empty one included. */
static void check_short_rows(bench_t *bench)
{
    const size_t size = bench->oracle.size;
    const size_t alignment = bench->oracle.alignment;
    for (size_t offset = 0; offset < KERNEL_VECTOR_BYTES; offset += alignment) {
        for (size_t bytes = 0; bytes <= (size_t)3 * KERNEL_VECTOR_BYTES; bytes += size) {
            add_row(bench, (row_t){bytes, 1, 1 + bytes / size % 3, offset,
                                   .skew = bytes / size % 2 * alignment});
        }
    }
    check_batch(bench);
}

/* The first destination at each offset, with the other operands at each distance from it. */
static void check_alignments(bench_t *bench)
{
    const size_t alignment = bench->oracle.alignment;
    const size_t bytes = (size_t)3 * KERNEL_VECTOR_BYTES + bench->oracle.size;
    for (size_t offset = 0; offset < KERNEL_VECTOR_BYTES; offset += alignment) {
        for (size_t skew = 0; skew < KERNEL_VECTOR_BYTES; skew += alignment) {
            for (unsigned sources = 1; sources <= 3; sources++) {
                add_row(bench, (row_t){bytes, 2, sources, offset, .skew = skew});
            }
        }
    }
    check_batch(bench);
}

/* Each choice of the operands that move as vectors, in rows that use all of a thread's loads. */
static void check_mixes(bench_t *bench, unsigned sources, size_t vectors)
{
    const size_t size = bench->oracle.size;
    const size_t bytes = (vectors - 1) * WARP_BYTES + (size_t)2 * KERNEL_VECTOR_BYTES + size;
    for (unsigned mix = 0; mix < 1U << (1 + sources); mix++) {
        add_row(bench, (row_t){bytes, 2, sources, size, .shifted = mix << 1});
    }
    check_batch(bench);
}

/* Lengths around those at which a thread gets another vector, or the row another block. */
static void check_lengths(bench_t *bench, unsigned sources, size_t vectors)
{
    const size_t size = bench->oracle.size;
    for (size_t edge = BLOCK_BYTES; edge <= vectors * BLOCK_BYTES; edge += BLOCK_BYTES) {
        add_row(bench, (row_t){.bytes = edge - size, 1, sources});
        add_row(bench, (row_t){.bytes = edge, 1, sources});
        add_row(bench, (row_t){.bytes = edge + KERNEL_VECTOR_BYTES, 1, sources});
    }
    check_batch(bench);

    /* Alone in its launch, a row also decides the size of the block. */
    for (size_t extra = 0; extra <= KERNEL_VECTOR_BYTES; extra += KERNEL_VECTOR_BYTES) {
        add_row(bench, (row_t){.bytes = vectors * WARP_BYTES + extra, 1, sources});
        check_batch(bench);
    }
}

/* Long rows among short and empty ones, with all the blocks they want, and so few that they loop.
 */
static void check_unequal_rows(bench_t *bench)
{
    const size_t size = bench->oracle.size;
    const unsigned limits[] = {5, KERNEL_ANY_BLOCKS};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        bench->most_blocks = limits[i];
        add_row(bench, (row_t){.bytes = 0, 1, 2});
        add_row(bench, (row_t){(size_t)(2 * FEW_VECTORS + 1) * BLOCK_BYTES, 1, 1 + i,
                               .misalignment = size});
        add_row(bench, (row_t){.bytes = size, 2, 1});
        add_row(bench, (row_t){(size_t)(3 * MANY_VECTORS + 1) * BLOCK_BYTES, 1, 3,
                               .misalignment = size, .in_place = true});
        add_row(bench, (row_t){.bytes = 5 * size, 1, 5});
        check_batch(bench);
    }
}

static void check_operand_counts(bench_t *bench)
{
    const size_t size = bench->oracle.size;
    const size_t bytes = (size_t)2 * WARP_BYTES + size;
    for (unsigned sources = 1; sources <= 9; sources++) {
        add_row(bench,
                (row_t){bytes, 1 + sources % 3, sources, size, .in_place = sources % 2 == 0});
        add_row(bench,
                (row_t){bytes, 2, sources, .skew = bench->oracle.alignment, .in_place = true});
    }
    add_row(bench, (row_t){(size_t)2 * KERNEL_VECTOR_BYTES + size, BATCH_ROW_DESTINATIONS,
                           BATCH_ROW_SOURCES, size, .skew = bench->oracle.alignment});
    check_batch(bench);
}

static void check_reduction(void **state)
{
    static bench_t bench;
    memset(bench.before, GUARD, ARENA_BYTES);
    memset(bench.expected, GUARD, ARENA_BYTES);
    bench.rows = bench.addresses = bench.used = 0;
    bench.most_blocks = KERNEL_ANY_BLOCKS;
    const names_t *names = *state;
    bench.oracle = oracle_for(names->operation, names->type);
    bench.is_average = strcmp(names->operation, "avg") == 0;
    bench.is_weighted = bench.is_average && bench.oracle.size == sizeof(u16);
    bench.kernel = load_kernel(names->kernel);

    const CUdeviceptr on_device = bench.arena = new_device_buffer(ARENA_BYTES, 0);
    check_short_rows(&bench);
    check_alignments(&bench);
    for (unsigned sources = 1; sources <= KERNEL_FEW_SOURCES; sources++) {
        check_mixes(&bench, sources, FEW_VECTORS);
        check_lengths(&bench, sources, FEW_VECTORS);
    }
    check_mixes(&bench, KERNEL_MANY_SOURCES + 1, MANY_VECTORS);
    check_lengths(&bench, KERNEL_FEW_SOURCES + 1, MANY_VECTORS);
    check_unequal_rows(&bench);
    check_operand_counts(&bench);
    OK(cuMemFree(on_device));

    bench.arena = (CUdeviceptr)new_pinned_buffer(ARENA_BYTES, 0);
    check_operand_counts(&bench);
    OK(cuMemFreeHost((void *)bench.arena));
}

/* Seven copies of 1 MiB, a fold of eight sources, and seven more copies: a step of a mesh. */
TEST(blocks_follow_the_work)
{
    batch_t batch;
    for (int i = 0; i < 15; i++) {
        batch.rows[i] = (batch_row_t){.bytes = 1 << 20, .sources = i == 7 ? 8 : 1};
    }
    geometry_t geometry = batch_share_blocks(&batch, 15, KERNEL_ANY_BLOCKS);
    assert_true(batch.rows[7].end_block - batch.rows[6].end_block > batch.rows[0].end_block);
    const long spare = (long)geometry.width * geometry.height - batch.rows[14].end_block;
    assert_true(0 <= spare && spare <= 14);

    /* Short rows beside a long one cost a block each, and the longest rows still fit a grid. */
    for (int i = 0; i < BATCH_ROWS; i++) {
        batch.rows[i] = (batch_row_t){.bytes = i == 0 ? 32 << 20 : 4, .sources = 1};
    }
    geometry = batch_share_blocks(&batch, BATCH_ROWS, KERNEL_ANY_BLOCKS);
    const long rest = (long)geometry.width * geometry.height - batch.rows[0].end_block;
    assert_true(BATCH_ROWS - 1 <= rest && rest <= 2L * BATCH_ROWS);
    for (int i = 0; i < BATCH_ROWS; i++) {
        batch.rows[i].bytes = UINT64_C(1) << 46;
    }
    EXPECT(65535, batch_share_blocks(&batch, BATCH_ROWS, KERNEL_ANY_BLOCKS).height);
}

TEST(a_limit_holds_for_the_whole_grid_and_leaves_no_row_without_a_block)
{
    for (unsigned most = 1; most <= 64; most++) {
        for (unsigned rows = 1; rows <= most && rows <= BATCH_ROWS; rows++) {
            batch_t batch;
            for (unsigned i = 0; i < rows; i++) {
                batch.rows[i] =
                    (batch_row_t){.bytes = i % 3 == 1 ? 4 : (i + 1) << 22, .sources = 2};
            }
            const geometry_t geometry = batch_share_blocks(&batch, rows, most);
            assert_in_range(geometry.width * geometry.height, batch.rows[rows - 1].end_block, most);
            for (unsigned i = 0; i < rows; i++) {
                assert_true(batch.rows[i].end_block > (i > 0 ? batch.rows[i - 1].end_block : 0));
            }
            assert_true(rows > 1 || geometry.height == most);
        }
    }
}

/* Each copy reads what the one before wrote, at another alignment. */
TEST(a_flush_orders_folds)
{
    enum {
        BYTES = 20001,
        STEPS = 8
    };
    const CUdeviceptr arena = new_device_buffer(ARENA_BYTES, GUARD);
    OK(cuMemsetD8(arena, 1, BYTES));
    OK(cuCtxSynchronize());
    location_t location;
    assert_true(gpu_locate((void *)arena, &location));
    stream_t *stream = stream_acquire(location.gpu);
    assert_non_null(stream);
    char *from = (char *)arena;
    for (int step = 0; step < STEPS; step++) {
        void *to[] = {from + BYTES, from + (ptrdiff_t)2 * BYTES};
        const fold_t copy = {BYTES, to, 2, (const void *[]){from}, .sources = 1};
        assert_true(stream_fold(stream, REDUCTION_NONE, &copy) && stream_flush(stream));
        from = to[1];
    }
    assert_true(stream_submit(stream));
    stream_release(stream);
    const size_t written = (size_t)(1 + 2 * STEPS) * BYTES;
    expect_device_bytes(arena, written, 1);
    expect_device_bytes(arena + written, BYTES, GUARD);
}

TEST(streams_have_the_highest_priority)
{
    location_t location;
    assert_true(gpu_locate((void *)new_device_buffer(KERNEL_VECTOR_BYTES, 1), &location));
    const fixed_streams_t *streams = &location.gpu->fixed_streams;
    int least;
    int greatest;
    int priority;
    OK(cuCtxGetStreamPriorityRange(&least, &greatest));
    assert_int_not_equal(least, greatest);
    OK(cuStreamGetPriority(streams->follower.handle, &priority));
    assert_int_equal(priority, greatest);
    for (size_t i = 0; i < COUNT_OF(streams->shared); i++) {
        OK(cuStreamGetPriority(streams->shared[i].handle, &priority));
        assert_int_equal(priority, greatest);
    }
}

TEST(kernels_are_loaded_when_a_gpu_is_met)
{
    __typeof__(gpuring_sim_fail) *fail_calls =
        (__typeof__(fail_calls))dlsym(RTLD_DEFAULT, "gpuring_sim_fail");
    if (fail_calls == NULL) {
        skip();
        return;
    }
    char *buffer = (char *)new_device_buffer(KERNEL_VECTOR_BYTES, 1);
    CUcontext callers = new_context(0);
    location_t location;
    fail_calls("cuModuleGetFunction:40");
    assert_false(gpu_locate(buffer, &location));
    assert_false(gpu_locate(buffer, &location));
    fail_calls("");
    assert_true(gpu_locate(buffer, &location));
    CUcontext current;
    OK(cuCtxGetCurrent(&current));
    assert_ptr_equal(current, callers);
    OK(cuCtxDestroy(callers));

    fail_calls("cuModuleGetFunction");
    stream_t *stream = stream_acquire(location.gpu);
    assert_non_null(stream);
    const fold_t sum = {KERNEL_VECTOR_BYTES, (void *[]){buffer}, 1,
                        (const void *[]){buffer, buffer}, .sources = 2};
    assert_true(stream_fold(stream, REDUCTION_sum_u8, &sum) && stream_submit(stream));
    stream_release(stream);
    fail_calls("");
    expect_device_bytes((CUdeviceptr)buffer, KERNEL_VECTOR_BYTES, 2);
}

#define REDUCTION_TEST(operation, T) \
    {.name = #operation "_" #T,      \
     .test_func = check_reduction,   \
     .initial_state = &(names_t){"combine_" #operation "_" #T, #operation, #T}},

int main(void)
{
    require_device();
    CUcontext context = new_context(0);
    const struct CMUnitTest kernels[] = {
        cmocka_unit_test(blocks_follow_the_work),
        cmocka_unit_test(a_limit_holds_for_the_whole_grid_and_leaves_no_row_without_a_block),
        cmocka_unit_test_setup_teardown(a_flush_orders_folds, enter_context, leave_context),
        cmocka_unit_test_setup_teardown(streams_have_the_highest_priority, enter_context,
                                        leave_context),
        cmocka_unit_test_setup_teardown(kernels_are_loaded_when_a_gpu_is_met, enter_context,
                                        leave_context),
        FOR_EACH_REDUCTION(REDUCTION_TEST)};
    const int failures = cmocka_run_group_tests(kernels, NULL, NULL);
    gpu_forget_all();
    return failures != 0 || cuCtxDestroy(context) != CUDA_SUCCESS;
}
