/* What gpuring's software CUDA device offers beyond CUDA. Its libcuda.so.1 defines it. */
#ifndef GPURING_SIM_H
#define GPURING_SIM_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GPURING_SIM_UNKNOWN_COUNTER UINT64_MAX

/*
 * One of this process's counters: h2d_bytes, d2h_bytes, d2d_bytes, copies, launches, allocations,
 * calls, peak_bytes or contexts. Any other name gives GPURING_SIM_UNKNOWN_COUNTER and a line on
 * stderr.
 */
uint64_t gpuring_sim_counter(const char *name);

#ifdef __cplusplus
}
#endif

#endif
