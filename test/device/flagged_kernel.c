/* The kernel of one_launch, by itself: the host plays its peers. */
#include "../oracle.h"
#include "cuda/reduction.h"
#include "flagged.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_SOURCES = 9,
    MOST_BYTES = 2 * KERNEL_THREADS * FLAGGED_UNIT_BYTES + 64, /* some threads take three units */
    ROOM = 4 * MOST_BYTES / 256 * 256,                         /* of an operand */
    GUARD = 0xc3,
};

typedef struct {
    reduction_t reduction;
    const char *operation, *type;
} names_t;

static CUfunction kernel;
static CUdeviceptr arena;
static flagged_batch_t empty_batch;

/* In `flagged`, a bit for each source that is. One destination of each kind gets the result. */
static void check_row(const names_t *names, size_t bytes, int sources, unsigned flagged,
                      size_t misalignment)
{
    static unsigned char data[MOST_SOURCES][MOST_BYTES];
    static unsigned char expected[MOST_BYTES];
    static unsigned char found[MOST_BYTES];
    oracle_t oracle = oracle_for(names->operation, names->type);
    oracle.divisor = reduction_is_average(names->reduction) && sources % 2 == 1 ? 7 : 0;
    int weights[MOST_SOURCES];
    if (reduction_is_weighted(names->reduction)) {
        for (int s = 0; s < sources; s++) {
            weights[s] = 1;
        }
        oracle.weights = weights;
        oracle.divisor = (unsigned)sources;
    }
    operand_t operands[2 + MOST_SOURCES] = {{arena + misalignment, 0}, {arena + ROOM, 5}};
    OK(cuMemsetD8(arena, GUARD, (size_t)2 * ROOM));
    for (int s = 0; s < sources; s++) {
        for (size_t i = 0; i < bytes; i += oracle.size) {
            memset(&data[s][i], (int)(i + s), oracle.size); /* stays in a pair's padding */
            oracle_fill(&oracle, &data[s][i]);
        }
        operand_t *source = &operands[2 + s];
        *source = (operand_t){arena + (size_t)(2 + s) * ROOM, 0};
        if (flagged >> s & 1) {
            source->epoch = UINT32_MAX - s;
            write_words(*source, data[s], bytes);
        } else {
            source->address += misalignment;
            OK(cuMemcpyHtoD(source->address, data[s], bytes));
        }
    }
    memcpy(expected, data[0], bytes);
    for (size_t i = 0; i < bytes; i += oracle.size) {
        const void *elements[MOST_SOURCES];
        for (int s = 0; s < sources; s++) {
            elements[s] = &data[s][i];
        }
        oracle_fold(&oracle, &expected[i], elements, sources);
    }

    flagged_batch_t batch = empty_batch;
    batch.reduction = names->reduction;
    add_flagged_row(
        &batch, (flagged_row_t){bytes, 200, oracle.divisor, .destinations = 2, .sources = sources},
        operands);
    launch_flagged(kernel, &batch, NULL);
    OK(cuMemcpyDtoH(found, operands[0].address, bytes));
    assert_memory_equal(found, expected, bytes);
    expect_device_bytes(arena, misalignment, GUARD);
    expect_device_bytes(operands[0].address + bytes, FLAGGED_UNIT_BYTES, GUARD);
    EXPECT(0, read_words(operands[1], found, bytes));
    assert_memory_equal(found, expected, bytes);
    expect_device_bytes(operands[1].address + words_bytes(bytes), FLAGGED_UNIT_BYTES, GUARD);
    EXPECT(0, take_stalls(&batch));
}

static void check_reduction(void **state)
{
    const names_t *names = *state;
    const oracle_t oracle = oracle_for(names->operation, names->type);
    for (int sources = 1; sources <= MOST_SOURCES; sources++) {
        const size_t bytes = (size_t)sources * (FLAGGED_LINE_BYTES / 2 + oracle.size);
        check_row(names, bytes, sources, ~(1U << sources / 2), 0);
        check_row(names, bytes, sources, 0x15, sources * oracle.alignment % FLAGGED_UNIT_BYTES);
    }
    check_row(names, MOST_BYTES, 3, 5, 0);
}

/* Words come a part at a time, the last part first. A sum in place shows a unit that ran twice. */
TEST(a_resumed_launch_does_each_unit_once)
{
    enum {
        PARTS = 9,
        PART_BYTES = 7 * FLAGGED_LINE_BYTES,
        BYTES = PARTS * PART_BYTES
    };
    static unsigned char ones[BYTES];
    memset(ones, 1, sizeof ones);
    const operand_t sum = {new_device_buffer(BYTES, 10), 0};
    const operand_t first = {new_device_buffer(words_bytes(BYTES), 0), 3};
    const operand_t second = {new_device_buffer(words_bytes(BYTES), 0), 3};
    write_words((operand_t){second.address, 2}, ones, BYTES); /* of an earlier call */
    flagged_batch_t batch = new_batch(0);
    batch.reduction = REDUCTION_sum_u8;
    const flagged_row_t row = {BYTES, .destinations = 1, .sources = 2};
    add_flagged_row(&batch, row, (operand_t[]){sum, sum, sum});
    for (int step = 1; step <= 2; step++) {
        add_flagged_row(&batch, row, (operand_t[]){sum, sum, step == 1 ? first : second});
        batch.rows[step].step = step;
    }
    for (int part = 0; part < 2 * PARTS; part++) {
        launch_flagged(kernel, &batch, NULL);
        OK(cuStreamSynchronize(NULL));
        const unsigned stalls = take_stalls(&batch);
        EXPECT(part < PARTS ? 2 : 4, stalls & -stalls);
        operand_t words = part < PARTS ? first : second;
        words.address += (PARTS - 1 - part % PARTS) * words_bytes(PART_BYTES);
        write_words(words, ones, PART_BYTES);
        batch.resumes = true;
    }
    for (int again = 0; again < 2; again++) {
        launch_flagged(kernel, &batch, NULL);
        expect_device_bytes(sum.address, BYTES, 22);
        EXPECT(0, take_stalls(&batch));
    }
}

#define REDUCTION_TEST(operation, T) \
    {.name = #operation "_" #T,      \
     .test_func = check_reduction,   \
     .initial_state = &(names_t){REDUCTION_##operation##_##T, #operation, #T}},

int main(void)
{
    require_device();
    CUcontext context = new_context(0);
    kernel = load_kernel("flagged");
    arena = new_device_buffer((size_t)(2 + MOST_SOURCES) * ROOM, 0);
    empty_batch = new_batch(0);
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_resumed_launch_does_each_unit_once),
                                       FOR_EACH_REDUCTION(REDUCTION_TEST)};
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return failures != 0 || cuCtxDestroy(context) != CUDA_SUCCESS;
}
