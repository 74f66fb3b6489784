/* The kernels' one argument, several independent folds that share a launch, and its geometry. */
#ifndef GPURING_CUDA_BATCH_H
#define GPURING_CUDA_BATCH_H

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    BATCH_ROWS = 48,
    BATCH_ROW_DESTINATIONS = 130, /* the most that a row has */
    BATCH_ROW_SOURCES = 128,
    BATCH_ADDRESSES = BATCH_ROW_DESTINATIONS + BATCH_ROW_SOURCES,
    WARP_THREADS = 32,
    KERNEL_THREADS = 256,      /* the most in a block */
    KERNEL_ROW_BLOCKS = 65535, /* the most for a row, which keeps the grid within CUDA's height */
    KERNEL_ANY_BLOCKS = BATCH_ROWS * KERNEL_ROW_BLOCKS, /* as a launch's limit, it limits none */
    KERNEL_VECTOR_BYTES = 16,                           /* the widest load */
    KERNEL_LOADS = 8,                                   /* vectors that a thread has in flight */
    KERNEL_FEW_SOURCES = 2,  /* that share those loads, in a row that has no more */
    KERNEL_MANY_SOURCES = 4, /* that share them in any other row */
};

/*
 * Folds the sources from left to right, and stores the result to every destination. One source is
 * a copy. A destination may be a source, but may not overlap one in part. Operands hold whole
 * elements, aligned as in C. Those that are aligned like the first destination move as vectors,
 * and the others in words of an element's alignment.
 */
typedef struct {
    uint64_t bytes;
    uint32_t end_block;     /* the row's blocks follow those of the row before, up to this one */
    uint16_t first_address; /* the destinations, then the sources */
    uint8_t destinations;
    uint8_t sources;
} batch_row_t;

typedef struct {
    batch_row_t rows[BATCH_ROWS];
    uint64_t addresses[BATCH_ADDRESSES];
    uint64_t divided_rows; /* a bit for each that is the last fold of an average */
    uint64_t
        guard; /* unless 0: the address of a uint32_t, which if set makes the launch do nothing */
    uint32_t divisor;
} batch_t;

/* The argument of a weighted reduction's kernel. The others' launches need not carry this much. */
typedef struct {
    batch_t batch;
    /* By address: a source's factor, and for a row's first destination the sum of those. */
    float factors[BATCH_ADDRESSES];
} weighted_batch_t;

static_assert(BATCH_ROWS <= 64, "each row has a bit");
static_assert(sizeof(weighted_batch_t) < 4096, "CUDA limits a kernel's parameters to 4 KiB");

/* Whether a batch of so many rows and addresses takes another row, which needs a block. */
static inline bool batch_has_room(int rows, int addresses, int more_addresses, unsigned most_blocks)
{
    return rows < BATCH_ROWS && (unsigned)rows < most_blocks &&
           addresses + more_addresses <= BATCH_ADDRESSES;
}

typedef struct {
    unsigned width, height; /* of the grid */
    unsigned threads;       /* in a block */
} geometry_t;

/* The threads that would do a row in one round. */
static inline uint64_t batch_row_threads(const batch_row_t *row)
{
    const int together =
        row->sources <= KERNEL_FEW_SOURCES ? KERNEL_FEW_SOURCES : KERNEL_MANY_SOURCES;
    const int thread_bytes = KERNEL_LOADS / together * KERNEL_VECTOR_BYTES;
    return (row->bytes + thread_bytes - 1) / thread_bytes;
}

/* A block for each round of the row's work, within CUDA's limit. */
static inline uint64_t batch_row_blocks(const batch_row_t *row)
{
    const uint64_t rounds = (batch_row_threads(row) + KERNEL_THREADS - 1) / KERNEL_THREADS;
    return rounds < KERNEL_ROW_BLOCKS ? rounds : (uint64_t)KERNEL_ROW_BLOCKS;
}

/*
 * Gives each row the blocks that it wants. If the grid would then have more than `most_blocks`,
 * each gets one and its share of the rest, and they loop.
 *
 * The blocks are numbered down the grid's columns, of which there are as many as rows. A GPU starts
 * them across the columns, so all rows advance together, and a long one fills several columns.
 */
static inline geometry_t batch_share_blocks(batch_t *batch, unsigned rows, unsigned most_blocks)
{
    assert(rows > 0 && rows <= BATCH_ROWS && rows <= most_blocks);
    geometry_t geometry = {rows, 1, WARP_THREADS};
    uint64_t further_wanted = 0;
    uint64_t further_room = most_blocks - most_blocks % rows;
    for (unsigned i = 0; i < rows; i++) {
        const uint64_t threads = batch_row_threads(&batch->rows[i]);
        while (geometry.threads < threads && geometry.threads < KERNEL_THREADS) {
            geometry.threads += WARP_THREADS;
        }
        if (threads > 0) {
            further_wanted += batch_row_blocks(&batch->rows[i]) - 1;
            further_room--;
        }
    }
    uint32_t blocks = 0;
    for (unsigned i = 0; i < rows; i++) {
        uint64_t share = batch_row_blocks(&batch->rows[i]);
        if (share > 1 && further_wanted > further_room) {
            share = 1 + (share - 1) * further_room / further_wanted;
        }
        blocks += (uint32_t)share;
        batch->rows[i].end_block = blocks;
    }
    if (blocks > rows) {
        geometry.height = (blocks + rows - 1) / rows;
    }
    return geometry;
}

#endif
