/* GPURING_SIM_FAIL=NAME[:N]: the Nth call of a driver function fails, and so do all later ones. */
#ifndef SIM_DRIVER_FAILURE_H
#define SIM_DRIVER_FAILURE_H

#include "driver/entries.h"

#include <stdbool.h>

bool failure_configure(void);

/* Counts a call of the function, whose name may have a version suffix. */
CUresult failure_inject(const char *function);

#endif
