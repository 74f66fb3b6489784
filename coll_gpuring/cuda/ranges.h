/* NVTX ranges, which profilers show. Without a profiler attached they cost a few instructions. */
#ifndef GPURING_CUDA_RANGES_H
#define GPURING_CUDA_RANGES_H

#include <stdbool.h>
#include <stdint.h>

/* 0 is none. Ranges need not nest, and may end on another thread. */
typedef uint64_t profiler_range_t;

/* Once, before any other thread may make a range. */
void ranges_open(void);

/* Whether a profiler is attached. */
extern bool ranges_have_listener;
void range_switch_for_listener(profiler_range_t *range, const char *name);

/* Ends the range if there is one, and unless the name is NULL, begins another. */
static inline void range_switch(profiler_range_t *range, const char *name)
{
    if (ranges_have_listener) {
        range_switch_for_listener(range, name);
    }
}

#endif
