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

/* What a rank's arrival says of its memory. */
typedef struct {
    uint64_t resources; /* the id of its GPU context; 0 for the host */
    uint64_t pool;      /* 0 if it has no window */
    uint64_t offset;    /* in the pool, of the part that the arrival's reader is to write */
    ipc_handle_t handle;
} remote_window_t;

/* What a writer tells of its trial, if that is not a nonce. */
enum {
    NO_TRIAL,
    TRIAL_FAILED
};

/* A writer's trial, as the pool's owner sees it. */
typedef struct {
    uint64_t writer; /* the id of its resources */
    const pool_t *pool;
    size_t offset;
    uint64_t nonce;
} trial_t;

/* Before an arrival names the pool. */
bool mapping_export(worker_t *worker, pool_t *pool);

/*
 * Maps the window's pool, unless that has been done before. The context of `resources` is current,
 * and the rank is for the log.
 */
bool mapping_import(endpoint_t *endpoint, int rank, const resources_t *resources,
                    const remote_window_t *window);

/* Likewise, and makes a trial if the mapping has no verdict yet. */
bool mapping_open(endpoint_t *endpoint, int rank, resources_t *resources,
                  const remote_window_t *window, uint64_t *trial);

/*
 * The first verdict on a mapping stands. Until there is a trial, it is MAPPING_UNPROVEN. The pool's
 * context is current.
 */
bool mapping_judge(endpoint_t *endpoint, const trial_t *trial, mapping_state_t *verdict);

/* Of a pool that has been opened. The mapping's address counts only if it is proven. */
const mapping_t *mapping_take_verdict(endpoint_t *endpoint, const resources_t *resources,
                                      uint64_t pool, mapping_state_t verdict);

/* A mapping keeps its pool allocated, so those of the peer's ended contexts must be closed. */
void mappings_note_ended_contexts(endpoint_t *endpoint);

/* Closes the mappings that lose stores, or whose context has ended. That may wait for the GPU. */
void mappings_close_useless(worker_t *worker);

/* Closes all mappings, and waits a second at most for the peers to do the same. Returns whether
 * this process's pools are mapped nowhere any more. */
bool mappings_close_all(worker_t *worker);

#endif
