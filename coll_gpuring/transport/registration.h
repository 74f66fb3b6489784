/* What UCX knows of the pools. */
#ifndef GPURING_TRANSPORT_REGISTRATION_H
#define GPURING_TRANSPORT_REGISTRATION_H

#include "memory/pool.h"
#include "transport/worker.h"

/*
 * Registers a pool with the NICs, once and as a whole. NULL if they refuse it, and UCX then
 * registers span by span.
 */
ucp_mem_h registration_of(worker_t *worker, pool_t *pool);

/* Finds the resources' `obstacle_to_ucx`, once. Their context must be current. */
bool probe_ucx(worker_t *worker, resources_t *resources);

/* Before the worker stops. */
void registrations_release(worker_t *worker, const pools_t *pools);

#endif
