/* Ranges of device addresses that the program has reserved, to map memory into. */
#ifndef SIM_DRIVER_RESERVATIONS_H
#define SIM_DRIVER_RESERVATIONS_H

#include "driver/memory.h"

enum {
    GRANULE_BYTES = 2 << 20,
};

/* The reservation that holds an address, or NULL. Only its address and size are set. */
const allocation_t *reservation_find(CUdeviceptr address);

#endif
