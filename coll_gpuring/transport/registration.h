/* What UCX knows of the pools. */
#ifndef GPURING_TRANSPORT_REGISTRATION_H
#define GPURING_TRANSPORT_REGISTRATION_H

#include "memory/pool.h"
#include "transport/worker.h"

/*
 * Registers a pool with the NICs, once and as a whole. NULL if they refuse it, and UCX then
 * registers span by span.
 */
ucp_mem_h registration_of(const pool_t *pool);

/* Why UCX cannot be given this GPU's memory, or NULL if it can. Its context must be current. */
bool find_obstacle_to_ucx(gpu_t *gpu, const char **obstacle);

/* Before the worker stops. */
void registrations_stop(void);

#endif
