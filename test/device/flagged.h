/* Flagged words as the host sees them, and launches of their kernel. */
#ifndef TEST_DEVICE_FLAGGED_H
#define TEST_DEVICE_FLAGGED_H

#include "cuda/flagged.h"
#include "support.h"

typedef struct {
    CUdeviceptr address;
    uint32_t epoch; /* 0 for plain data */
} operand_t;

/* The memory that the words of this much data take. */
size_t words_bytes(size_t bytes);

/* Through the default stream, and waits for it. The last unit is filled up with zeros. */
void write_words(operand_t words, const void *data, size_t bytes);

/* Returns how many of the words lack the epoch. */
size_t read_words(operand_t words, void *data, size_t bytes);

/* An empty batch, with cleared bookmarks and stalls. */
flagged_batch_t new_batch(uint32_t budget_microseconds);

/* The operands are the destinations, then the sources. */
void add_flagged_row(flagged_batch_t *batch, flagged_row_t row, const operand_t *operands);
void add_flagged_copy(flagged_batch_t *batch, int step, operand_t to, operand_t from, size_t bytes);

/* Of a block's worth of threads. */
void launch_flagged(CUfunction kernel, const flagged_batch_t *batch, CUstream stream);

/* A bit for each step in which a thread has given up since the last time. */
unsigned take_stalls(const flagged_batch_t *batch);

#endif
