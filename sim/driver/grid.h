/*
 * Runs a kernel's threads by turns. A thread that reads the clock is taken to wait for another
 * kernel. Such a launch runs in passes, between which the driver serves other calls.
 */
#ifndef SIM_DRIVER_GRID_H
#define SIM_DRIVER_GRID_H

#include "driver/execution.h"

/* The caller fills in the first four, and zeroes the rest. */
typedef struct {
    const kernel_t *kernel;
    dimensions_t blocks;
    dimensions_t threads;
    const char *parameters; /* aligned and padded to MAX_ACCESS_BYTES */

    bool has_begun;
    execution_t execution;
    struct block *unfinished; /* a list */
    struct block *spare;
} grid_t;

/* One pass. CUDA_ERROR_NOT_READY while threads wait. A fault of the context's ends it at once. */
CUresult grid_run(grid_t *grid, const context_t *context);

#endif
