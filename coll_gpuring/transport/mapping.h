/*
 * Maps the pools of the other processes in the node, so that kernels can write there. Each is
 * mapped once per context, with the driver's IPC calls and outside UCX's cache, which may close a
 * mapping that is in use. Users' buffers are never mapped, so no mapping goes stale.
 *
 * Only the writer learns whether a mapping worked, so it tells the pool's owner its verdict.
 */
#ifndef GPURING_TRANSPORT_MAPPING_H
#define GPURING_TRANSPORT_MAPPING_H

#include "memory/pool.h"
#include "transport/worker.h"

typedef enum {
    VERDICT_PENDING,
    VERDICT_MAPPED,
    VERDICT_UNMAPPED
} mapping_verdict_t;

bool mappings_start(worker_t *worker);

/*
 * Finds the pool that an arrival names, in the current context, which is that of `resources`.
 * Leaves `pool` NULL if it cannot be mapped, and then sets `unmappable` at both ends. The rank is
 * for the log.
 */
bool mapping_open(endpoint_t *endpoint, int rank, const resources_t *resources,
                  const arrival_t *arrival, char **pool);

/* Whether that context of the peer's has mapped this pool of ours. */
mapping_verdict_t mapping_verdict(const endpoint_t *endpoint, uint64_t peer_resources,
                                  uint64_t pool);

#endif
