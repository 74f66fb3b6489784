#include "wireup/warm_up.h"

#include "memory/flagged_pool.h"
#include "state/context.h"

static bool offer(pool_t *pool, remote_window_t *window)
{
    if (pool == NULL || pool->is_substitute) {
        return true;
    }
    if (!mapping_export(&gpuring.worker, pool)) {
        return false;
    }
    *window = (remote_window_t){pool->resources->id, pool->id, .handle = pool->ipc_handle};
    return true;
}

bool warm_up_offer(gpu_t *gpu, offered_pools_t *offered)
{
    resources_t *resources = resources_of(&gpuring.pools, gpu);
    if (resources == NULL || !flagged_pool_create(resources) ||
        !offer(resources->flagged, &offered->pools[0])) {
        return false;
    }
    return offer(resources_warm_up(resources), &offered->pools[1]);
}

bool warm_up_connect(handshakes_t *handshakes, bool *is_connected)
{
    const team_t *team = handshakes->team;
    for (int rank = 0; rank < team->size; rank++) {
        if (rank != team->rank && !handshake_begin(handshakes, rank)) {
            return false;
        }
    }
    if (!handshakes_progress(handshakes)) {
        return false;
    }
    *is_connected = LIST_EMPTY(&handshakes->under_way);
    return true;
}

bool warm_up_import(const peer_t *peer, gpu_t *gpu, const offered_pools_t *offered)
{
    if (peer->link == NULL) {
        return true;
    }
    peer->endpoint->may_map_pools = true;
    if (gpu == NULL) {
        return true;
    }
    const resources_t *resources = resources_of(&gpuring.pools, gpu);
    if (resources == NULL) {
        return false;
    }
    for (int i = 0; i < LENGTH(offered->pools); i++) {
        if (offered->pools[i].pool != 0 &&
            !mapping_import(peer->endpoint, peer->rank, resources, &offered->pools[i])) {
            return false;
        }
    }
    return true;
}
