/* What gpuring's software CUDA device offers beyond CUDA. Its libcuda.so.1 defines it. */
#ifndef GPURING_SIM_H
#define GPURING_SIM_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GPURING_SIM_UNKNOWN_COUNTER UINT64_MAX

/*
 * One of this process's counters, such as h2d_bytes, d2h_bytes, launches or peak_bytes. An unknown
 * name gives GPURING_SIM_UNKNOWN_COUNTER, and a line on stderr that lists them all.
 */
uint64_t gpuring_sim_counter(const char *name);

/* Replaces GPURING_SIM_FAIL, and counts from here. "" fails nothing. Returns 0 if it is valid. */
int gpuring_sim_fail(const char *setting);

#ifdef __cplusplus
}
#endif

#endif
