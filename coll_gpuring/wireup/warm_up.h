/*
 * What the GPUs of a communicator in one node do once, in its first call on them, however short:
 * each makes its pools, and maps those of all others. To allocate or to map may synchronise the
 * GPU, which later calls then never do. All functions need the engine locked, and the GPU's context
 * current.
 */
#ifndef GPURING_WIREUP_WARM_UP_H
#define GPURING_WIREUP_WARM_UP_H

#include "transport/mapping.h"
#include "wireup/handshake.h"

/* A rank's own pool, and that for flagged words. One that it lacks stays zeroed. */
typedef struct {
    remote_window_t pools[2];
} offered_pools_t;

bool warm_up_offer(gpu_t *gpu, offered_pools_t *offered);

/* Shakes hands with every rank, which all must do. */
bool warm_up_connect(handshakes_t *handshakes, bool *is_connected);

/* After that. The GPU is NULL if this rank has no use for the peer's pools yet. */
bool warm_up_import(const peer_t *peer, gpu_t *gpu, const offered_pools_t *offered);

#endif
