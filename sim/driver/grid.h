/* Runs a kernel's threads by turns, and checks each of their loads and stores. */
#ifndef SIM_DRIVER_GRID_H
#define SIM_DRIVER_GRID_H

#include "driver/contexts.h"
#include "driver/kernel.h"

enum {
    MAX_ACCESS_BYTES = 16,
};

typedef struct {
    const kernel_t *kernel;
    dimensions_t blocks;
    dimensions_t threads;
    const char *parameters; /* aligned and padded to MAX_ACCESS_BYTES */
} grid_t;

CUresult grid_run(const grid_t *grid, const context_t *context);

#endif
