/* Work for the GPU's multiprocessors: sums of floats by gpuring's kernel, launched without gpuring.
 */
#ifndef GPURING_BENCH_WORKLOAD_H
#define GPURING_BENCH_WORKLOAD_H

#include "common/device.h"

typedef struct {
    void *memory;
    batch_t batch;
    geometry_t geometry;
    int launches; /* in a row; 1 at first */
} workload_t;

/* It sums that many vectors of this size, in at most that many blocks. Release it in any case. */
bool workload_create(workload_t *workload, size_t bytes, int vectors, unsigned most_blocks);
bool workload_release(workload_t *workload);

bool workload_start(workload_t *workload);
bool workload_await(void);

/* Both, as a step for time_step. */
bool workload_run(void *workload);

#endif
