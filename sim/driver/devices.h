/* A device is a board under the ordinal that CUDA_VISIBLE_DEVICES gives it. */
#ifndef SIM_DRIVER_DEVICES_H
#define SIM_DRIVER_DEVICES_H

#include "driver/entries.h"

enum {
    MAX_BLOCK_DEPTH = 64,
    MAX_BLOCK_THREADS = 1024,
    MAX_GRID_HEIGHT = 65535,
    MAX_SHARED_BYTES = 48 << 10,
};

CUresult devices_configure(void);
CUresult device_check(CUdevice device);
int device_board(CUdevice device);

#endif
