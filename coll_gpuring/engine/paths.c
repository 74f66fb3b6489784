#include "engine/paths.h"

#include "support/error.h"
#include "transport/registration.h"

/* Between two GPUs of a node UCX would use a mapping of its own, and never know if it works. */
static bool needs_proof(const arrivals_t *arrivals, const partner_t *partner)
{
    const layout_t *layout = arrivals->layout;
    return exchanges_arrivals(arrivals->layout->task, partner) &&
           arrivals->news[partner - layout->partners].window.resources != 0 &&
           !peer_of(layout->task, partner)->endpoint->has_proven_mapping;
}

/* Over a socket, or without IPC, UCX would stage device memory in small synchronous copies. */
static bool find_reason_to_bounce(const arrivals_t *arrivals, const partner_t *partner,
                                  const char **reason)
{
    const task_t *task = arrivals->layout->task;
    *reason = NULL;
    if (task->gpu == NULL) {
        return true;
    }
    if (peer_of(task, partner)->relay != NULL) {
        *reason = peer_of(task, partner)->why_relayed;
    } else if (partner->socket) {
        *reason = "the network is TCP";
    } else if (peer_of(task, partner)->endpoint->why_unmappable != NULL) {
        *reason = peer_of(task, partner)->endpoint->why_unmappable;
    } else if (task->resources->spares[MEMORY_NEAR].has_substituted) {
        *reason = resources_shortage(task->resources); /* UCX would want some of it too */
    } else if (probe_ucx(task->team->worker, task->resources)) {
        *reason = obstacle_to_peer(task->resources, partner->in_node);
    } else {
        return false;
    }
    /* UCX would log an error and hang, unless a NIC reads the data, on which strict may rely. */
    if (*reason == NULL && !peer_of(task, partner)->ucx_has_cuda &&
        (partner->in_node || !task->never_bounces)) {
        *reason = "a peer's UCX has no CUDA support";
    }
    if (*reason == NULL && needs_proof(arrivals, partner)) {
        *reason = "no store to a peer's GPU has been seen to arrive yet";
    }
    return true;
}

/* For the data of one direction, which is not written into a window. */
static bool take_ucx_path(const arrivals_t *arrivals, partner_t *partner, path_t *path)
{
    const task_t *task = arrivals->layout->task;
    const char *reason;
    if (!find_reason_to_bounce(arrivals, partner, &reason)) {
        return false;
    }
    if (reason != NULL && task->never_bounces) {
        return FAIL("coll_gpuring_strict forbids moving GPU data through the host, to or from rank "
                    "%d: %s",
                    partner->rank, reason);
    }
    *path = reason != NULL ? PATH_BOUNCED : PATH_DIRECT;
    partner->obstacle = reason;
    return true;
}

static bool assume_path(const arrivals_t *arrivals, partner_t *partner, size_t bytes, path_t *path)
{
    if (bytes == 0) {
        return true;
    }
    *path = PATH_MAPPED;
    return exchanges_arrivals(arrivals->layout->task, partner) ||
           take_ucx_path(arrivals, partner, path);
}

bool paths_assume(const arrivals_t *arrivals)
{
    const task_t *task = arrivals->layout->task;
    FOR_EACH_PARTNER (partner, arrivals->layout) {
        partner->in_node = peer_of(task, partner)->in_node;
        partner->socket = peer_of(task, partner)->socket;
        if (!assume_path(arrivals, partner, partner->inbound_bytes, &partner->inbound) ||
            !assume_path(arrivals, partner, partner->outbound_bytes, &partner->outbound)) {
            return false;
        }
    }
    return true;
}

static bool correct_path(const arrivals_t *arrivals, partner_t *partner, mapping_state_t mapping,
                         path_t *path, bool *changed)
{
    if (*path != PATH_MAPPED || mapping == MAPPING_PROVEN) {
        return true;
    }
    *changed = true;
    return take_ucx_path(arrivals, partner, path);
}

bool paths_correct(const arrivals_t *arrivals, bool *changed)
{
    FOR_EACH_PARTNER (partner, arrivals->layout) {
        const partner_news_t *news = &arrivals->news[partner - arrivals->layout->partners];
        if (!correct_path(arrivals, partner, news->inbound, &partner->inbound, changed) ||
            !correct_path(arrivals, partner, news->outbound, &partner->outbound, changed)) {
            return false;
        }
    }
    return true;
}

bool paths_are_all_mapped(const layout_t *layout)
{
    FOR_EACH_PARTNER (partner, layout) {
        if (!partner_is_all_mapped(partner)) {
            return false;
        }
    }
    return true;
}

unsigned paths_note(const layout_t *layout, const char **obstacle)
{
    const task_t *task = layout->task;
    unsigned paths = 0;
    FOR_EACH_PARTNER (partner, layout) {
        if (!partner_has_data(partner)) {
            continue;
        }
        peer_t *peer = peer_of(task, partner);
        if (peer->relay != NULL) {
            peer->last_path = PATH_RELAYED;
            peer->last_obstacle = peer->why_relayed;
            paths |= PATH_RELAYED;
        } else {
            peer->last_path = MAX(partner->inbound, partner->outbound); /* the slower */
            peer->last_obstacle = partner->obstacle;
            paths |= partner->inbound | partner->outbound;
        }
        *obstacle = peer->last_obstacle != NULL ? peer->last_obstacle : *obstacle;
    }
    return paths;
}

const char *paths_why_unmapped(const arrivals_t *arrivals, int index)
{
    const task_t *task = arrivals->layout->task;
    const partner_t *partner = &arrivals->layout->partners[index];
    if (!partner->in_node) {
        return "it is on another node";
    }
    if (task->gpu == NULL) {
        return "this rank's buffers are on the host";
    }
    if (!task->mapping) {
        return "coll_gpuring_mapping is 0";
    }
    if (peer_of(task, partner)->link == NULL) {
        return peer_of(task, partner)->why_unlinked;
    }
    if (arrivals->news[index].window.resources == 0) {
        return "its buffers are on the host";
    }
    if (peer_of(task, partner)->endpoint->loses_stores) {
        return "a trial store did not arrive";
    }
    if (peer_of(task, partner)->endpoint->why_unmappable != NULL) {
        return "the driver refused";
    }
    return "a pool had no room for a window";
}
