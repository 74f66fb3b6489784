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

/* Whether a buffer on that GPU can be registered. UCX's cache keeps that for the transfers. */
bool nics_accept(worker_t *worker, resources_t *resources, void *address, size_t bytes);

/* Finds out, once, whether UCX can be given a GPU's memory. Its context must be current. */
bool probe_ucx(worker_t *worker, resources_t *resources);

/* After that: why it cannot, for a peer in the node or in another, or else NULL. */
const char *obstacle_to_peer(const resources_t *resources, bool in_node);

/* Before the worker stops. */
void registrations_release(worker_t *worker, const pools_t *pools);

#endif
