/*
 * The memory of a round_status_t. It is the process's own, and only registered with the driver, so
 * the host can still read it after the program has reset its GPU.
 */
#ifndef GPURING_CUDA_ROUND_STATUS_H
#define GPURING_CUDA_ROUND_STATUS_H

#include "cuda/gpu.h"
#include "cuda/round.h"

/* In the GPU's context. Gives the address for kernels too. NULL on failure. */
round_status_t *round_status_create(uint64_t *device_address);

/* Once no round is queued. Accepts NULL. */
bool round_status_destroy(gpu_t *gpu, round_status_t *status);

#endif
