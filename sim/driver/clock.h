/* The host's clock and the device's, in nanoseconds. */
#ifndef SIM_DRIVER_CLOCK_H
#define SIM_DRIVER_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

enum {
    MILLISECOND = 1000000,
};

uint64_t host_clock(void);

/*
 * What kernels read. Peers that a GPU would keep waiting for microseconds may not get a core here
 * for a long time. So this clock runs far slower than the host's, only while a kernel waits, and
 * not while this process has no core either.
 */
uint64_t device_clock(bool kernel_has_waited);

#endif
