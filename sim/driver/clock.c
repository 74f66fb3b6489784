#include "driver/clock.h"

#include <time.h>

enum {
    SLOWDOWN = 10000,
    LONGEST_TICK = MILLISECOND, /* of the host's time */
};

uint64_t host_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 * MILLISECOND + (uint64_t)now.tv_nsec;
}

uint64_t device_clock(bool kernel_has_waited)
{
    static uint64_t last_reading;
    static uint64_t waited;
    const uint64_t now = host_clock();
    if (kernel_has_waited) {
        waited += now - last_reading < LONGEST_TICK ? now - last_reading : LONGEST_TICK;
    }
    last_reading = now;
    return waited / SLOWDOWN;
}
