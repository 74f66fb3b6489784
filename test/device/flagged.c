#include "flagged.h"

#include <string.h>

enum {
    BOOKMARK_EPOCH = 77
};

size_t words_bytes(size_t bytes)
{
    return (bytes + 127) / 128 * 256;
}

/* 128 bytes of data take 32 words: first two of each 16 bytes, and then their other two. */
static size_t word_of(size_t byte)
{
    return byte / 128 * 32 + byte % 16 / 8 * 16 + byte % 128 / 16 * 2 + byte % 8 / 4;
}

static size_t whole_units(size_t bytes)
{
    return (bytes + 15) / 16 * 16;
}

void write_words(operand_t words, const void *data, size_t bytes)
{
    uint64_t *image = test_calloc(1, words_bytes(bytes));
    for (size_t i = 0; i < whole_units(bytes); i++) {
        const uint64_t byte = i < bytes ? ((const unsigned char *)data)[i] : 0;
        image[word_of(i)] |= (uint64_t)words.epoch << 32 | byte << i % 4 * 8;
    }
    OK(cuMemcpyHtoD(words.address, image, words_bytes(bytes)));
    OK(cuStreamSynchronize(NULL));
    test_free(image);
}

size_t read_words(operand_t words, void *data, size_t bytes)
{
    uint64_t *image = test_malloc(words_bytes(bytes));
    OK(cuMemcpyDtoH(image, words.address, words_bytes(bytes)));
    size_t missing = 0;
    for (size_t i = 0; i < whole_units(bytes); i++) {
        missing += i % 4 == 0 && image[word_of(i)] >> 32 != words.epoch;
        if (i < bytes) {
            ((unsigned char *)data)[i] = (unsigned char)(image[word_of(i)] >> i % 4 * 8);
        }
    }
    test_free(image);
    return missing;
}

flagged_batch_t new_batch(uint32_t budget_microseconds)
{
    return (flagged_batch_t){
        .bookmarks = new_device_buffer((size_t)KERNEL_THREADS * FLAGGED_BOOKMARK_BYTES, 0),
        .stalls = (uintptr_t)new_pinned_buffer(FLAGGED_STEPS * sizeof(uint32_t), 0),
        .epoch = BOOKMARK_EPOCH,
        .budget_nanoseconds = budget_microseconds * 1000};
}

void add_flagged_row(flagged_batch_t *batch, flagged_row_t row, const operand_t *operands)
{
    assert_true(flagged_has_room(batch, row.destinations + row.sources));
    row.first_operand = (uint8_t)batch->operand_count;
    batch->rows[batch->row_count++] = row;
    for (int i = 0; i < row.destinations + row.sources; i++) {
        batch->addresses[batch->operand_count] = operands[i].address;
        batch->epochs[batch->operand_count++] = operands[i].epoch;
    }
}

void add_flagged_copy(flagged_batch_t *batch, int step, operand_t to, operand_t from, size_t bytes)
{
    add_flagged_row(batch, (flagged_row_t){bytes, .destinations = 1, .sources = 1, .step = step},
                    (operand_t[]){to, from});
}

void launch_flagged(CUfunction kernel, const flagged_batch_t *batch, CUstream stream)
{
    OK(cuLaunchKernel(kernel, 2, 1, 1, KERNEL_THREADS / 2, 1, 1, 0, stream,
                      (void *[]){(void *)batch}, NULL));
}

unsigned take_stalls(const flagged_batch_t *batch)
{
    uint32_t *stalls = (uint32_t *)batch->stalls;
    unsigned steps = 0;
    for (int step = 0; step < FLAGGED_STEPS; step++) {
        steps |= (unsigned)(stalls[step] != 0) << step;
        stalls[step] = 0;
    }
    return steps;
}
