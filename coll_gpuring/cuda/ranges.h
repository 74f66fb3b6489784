/* NVTX ranges, which profilers show. Without a profiler attached they cost a few instructions. */
#ifndef GPURING_CUDA_RANGES_H
#define GPURING_CUDA_RANGES_H

#include <stdint.h>

/* 0 is none. Ranges need not nest, and may end on another thread. */
typedef uint64_t profiler_range_t;

/* Ends the range if there is one, and unless the name is NULL, begins another. */
void range_switch(profiler_range_t *range, const char *name);

#endif
