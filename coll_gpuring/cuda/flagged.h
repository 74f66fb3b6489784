/*
 * The argument of the kernel that exchanges data with other GPUs' kernels while it runs.
 *
 * As in NCCL's LL protocol, a flagged word has 4 bytes of data and a 4-byte flag, here the call's
 * epoch. One store carries both, so a reader that sees the epoch has the data, with no fence.
 */
#ifndef GPURING_CUDA_FLAGGED_H
#define GPURING_CUDA_FLAGGED_H

#include "batch.h"

enum {
    FLAGGED_EXPANSION = 2,    /* bytes of words for each byte of data */
    FLAGGED_UNIT_BYTES = 16,  /* of data, which a thread moves and folds as one */
    FLAGGED_LINE_BYTES = 128, /* of data. A flagged operand takes room for whole lines. */
    FLAGGED_BOOKMARK_BYTES = 8,
    FLAGGED_UNIT_BITS = 24, /* of a bookmark, whose other bits name the row */
    FLAGGED_MOST_THREADS = 128 * KERNEL_THREADS,
    FLAGGED_STEPS = 3,
    /* Enough for a mesh of 16 ranks. */
    FLAGGED_ROWS = 32,
    FLAGGED_OPERANDS = 96,
};

/*
 * Like batch_row_t, but an operand may be flagged, and a row may depend on earlier ones. Unit u of
 * a row belongs to thread `first_thread + u`, modulo their number, and a thread takes its rows in
 * order. So rows that touch the same bytes must give them to the same threads.
 */
typedef struct {
    uint32_t bytes;
    uint32_t first_thread;
    uint32_t divisor;      /* as in fold_t. A weighted fold must be a last one, of equal weights. */
    uint8_t first_operand; /* the destinations, then the sources */
    uint8_t destinations;
    uint8_t sources;
    uint8_t step; /* never less than that of the row before */
} flagged_row_t;

/*
 * A thread waits for its flagged sources until its budget is spent. Then it leaves a bookmark, sets
 * its step's entry of `stalls`, and returns. A launch that `resumes` goes on from the bookmarks, so
 * every unit is folded and stored just once, which makes that safe in place too.
 */
typedef struct {
    uint64_t bookmarks; /* a flagged word for each thread */
    uint64_t stalls;    /* FLAGGED_STEPS of uint32_t, which the host clears and reads */
    uint32_t epoch;     /* of the bookmarks */
    uint32_t budget_nanoseconds;
    uint32_t resumes;
    uint32_t reduction; /* a reduction_t */
    uint32_t row_count, operand_count;
    flagged_row_t rows[FLAGGED_ROWS];
    uint64_t addresses[FLAGGED_OPERANDS];
    uint32_t epochs[FLAGGED_OPERANDS]; /* 0 for an operand that is plain data */
} flagged_batch_t;

static inline bool flagged_has_room(const flagged_batch_t *batch, int more_operands)
{
    return batch->row_count < FLAGGED_ROWS &&
           (int)batch->operand_count + more_operands <= FLAGGED_OPERANDS;
}

/* For a vector of this size: a power of two, with a thread for each unit up to the limits. */
static inline unsigned flagged_threads(uint64_t bytes, unsigned most_blocks)
{
    unsigned threads = WARP_THREADS;
    while (threads < FLAGGED_MOST_THREADS && 2 * threads / KERNEL_THREADS <= most_blocks &&
           (uint64_t)threads * FLAGGED_UNIT_BYTES < bytes) {
        threads *= 2;
    }
    return threads;
}

static inline geometry_t flagged_geometry(unsigned threads)
{
    geometry_t geometry = {1, 1, threads};
    if (threads > KERNEL_THREADS) {
        geometry.width = threads / KERNEL_THREADS;
        geometry.threads = KERNEL_THREADS;
    }
    return geometry;
}

#endif
