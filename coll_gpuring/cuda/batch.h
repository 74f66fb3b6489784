/* The kernels' one argument: several independent folds that share a launch. */
#ifndef GPURING_CUDA_BATCH_H
#define GPURING_CUDA_BATCH_H

#include <stdint.h>

enum {
    BATCH_ROWS = 48,
    BATCH_ADDRESSES = 160,
    KERNEL_THREADS = 256,     /* the most in a block */
    KERNEL_VECTOR_BYTES = 16, /* the widest load */
    KERNEL_UNROLL = 4,        /* loads that a thread has in flight per source */
};

/*
 * Folds the sources from left to right, and stores the result to every destination. One source is
 * a copy. A destination may be a source, but may not overlap one in part. Operands hold whole
 * elements, aligned as in C.
 */
typedef struct {
    uint64_t bytes;
    uint16_t first_address; /* the destinations, then the sources */
    uint16_t destinations;
    uint16_t sources;
} batch_row_t;

/* The grid's y dimension selects the row. */
typedef struct {
    batch_row_t rows[BATCH_ROWS];
    uint64_t addresses[BATCH_ADDRESSES];
} batch_t;

#endif
