/*
 * Maps the pools of the other processes in the node, so that kernels can write there. Each is
 * mapped once per context, with the driver's IPC calls and outside UCX's cache, which may close a
 * mapping that is in use. Users' buffers are never mapped.
 *
 * The driver opens mappings also where the hardware drops their stores, as PCIe does behind an
 * IOMMU. So each is proven before it is used: a kernel of the writer's stores a nonce into the
 * window that the pool's owner has announced, and the owner reads it back and gives its verdict.
 */
#ifndef GPURING_TRANSPORT_MAPPING_H
#define GPURING_TRANSPORT_MAPPING_H

#include "memory/pool.h"
#include "transport/worker.h"

bool mappings_start(worker_t *worker, pools_t *pools);

/*
 * Begins to map the pool that an arrival names, unless that has been done before. The context of
 * `resources` is current, and the rank is for the log.
 */
bool mapping_open(endpoint_t *endpoint, int rank, resources_t *resources, const arrival_t *arrival);

/* Of a pool that has been opened. The address counts only if the mapping is proven. */
mapping_state_t mapping_of_import(const endpoint_t *endpoint, const resources_t *resources,
                                  uint64_t pool, char **address);

/* Of the mapping that this context of the peer's has of this pool of ours. */
mapping_state_t mapping_of_export(const endpoint_t *endpoint, uint64_t peer_resources,
                                  uint64_t pool);

/* Reads the nonces that peers have stored, and sends the verdicts. */
bool mappings_check_proofs(worker_t *worker);

/*
 * Finds the contexts that the application has reset or destroyed, and tells the peers, since their
 * mappings keep the pools' memory from being freed.
 */
bool mappings_retire_ended_contexts(worker_t *worker);

/* Those that lose stores, or whose context has ended. That may wait for the GPU. */
void mappings_close_useless(worker_t *worker);

/* Likewise all. */
void mappings_close_all(worker_t *worker);

#endif
