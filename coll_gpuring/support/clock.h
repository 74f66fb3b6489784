#ifndef GPURING_SUPPORT_CLOCK_H
#define GPURING_SUPPORT_CLOCK_H

#include <time.h>

static inline double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline double clock_seconds(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

/* To a few milliseconds, and quick enough for a polling loop. */
static inline double clock_coarse_seconds(void)
{
    return seconds_on(CLOCK_MONOTONIC_COARSE);
}

#endif
