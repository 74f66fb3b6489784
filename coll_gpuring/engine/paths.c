#include "engine/paths.h"

#include <assert.h>

#include "support/error.h"
#include "transport/registration.h"

static const partner_news_t *news_of(const arrivals_t *arrivals, const partner_t *partner)
{
    return &arrivals->news[partner - arrivals->layout->partners];
}

/* Between two GPUs of a node UCX would use a mapping of its own, and never know if it works. */
static bool needs_proof(const arrivals_t *arrivals, const partner_t *partner)
{
    const task_t *task = arrivals->layout->task;
    return task->mapping && exchanges_arrivals(task, partner) &&
           !news_of(arrivals, partner)->is_on_host &&
           !peer_of(task, partner)->endpoint->has_proven_mapping;
}

/* UCX would log an error and hang, unless a NIC reads the data, on which strict may rely. */
bool paths_may_give_gpu_memory(const task_t *task, const peer_t *peer)
{
    return peer->ucx_has_cuda || (!peer->in_node && task->never_bounces);
}

static bool ucx_is_socket(const peer_t *peer)
{
    if (peer->ucx == UCX_CONNECTED) {
        return peer->ucx_is_socket;
    }
    return !peer->in_node && peer->endpoint->worker->sockets;
}

/* Over a socket, or without IPC, UCX would stage device memory in small synchronous copies. */
static bool find_reason_to_bounce(const arrivals_t *arrivals, const partner_t *partner,
                                  const char **reason)
{
    const task_t *task = arrivals->layout->task;
    const peer_t *peer = peer_of(task, partner);
    if (ucx_is_socket(peer)) {
        *reason = "the network is TCP";
    } else if (peer->endpoint->why_unmappable != NULL) {
        *reason = peer->endpoint->why_unmappable;
    } else if (task->resources->spares[MEMORY_NEAR].has_substituted) {
        *reason = resources_shortage(task->resources); /* UCX would want some of it too */
    } else if (probe_ucx(task->team->worker, task->resources)) {
        *reason = obstacle_to_peer(task->resources, partner->in_node);
    } else {
        return false;
    }
    if (*reason == NULL && peer->ucx == UCX_CONNECTED && !paths_may_give_gpu_memory(task, peer)) {
        *reason = "a peer's UCX has no CUDA support";
    }
    if (*reason == NULL && needs_proof(arrivals, partner)) {
        *reason = "no store to a peer's GPU has been seen to arrive yet";
    }
    return true;
}

/* Whether the pair's data in this call is of a kind that UCX carries, if it can. */
static bool is_for_ucx(const arrivals_t *arrivals, const partner_t *partner)
{
    const task_t *task = arrivals->layout->task;
    const peer_t *peer = peer_of(task, partner);
    if (peer->host_data_takes_ucx) {
        return true;
    }
    return task->gpu != NULL && !news_of(arrivals, partner)->is_on_host;
}

/* Such a partner may be on the host, and gone before a question reaches it. If not, it asks. */
static bool only_sends_unseen(const peer_t *peer, const partner_t *partner)
{
    return partner->outbound_bytes == 0 && peer->link == NULL && !peer->host_data_takes_ucx;
}

static void choose_carrier(const arrivals_t *arrivals, partner_t *partner)
{
    const layout_t *layout = arrivals->layout;
    team_t *team = layout->task->team;
    peer_t *peer = peer_of(layout->task, partner);
    const bool wants_ucx = is_for_ucx(arrivals, partner);
    if (!wants_ucx && peer->link != NULL) {
        partner->carrier = CARRIER_SHARED;
        partner->message_bytes = PORTION_BYTES;
    } else if (!wants_ucx || peer->ucx == UCX_RULED_OUT ||
               (only_sends_unseen(peer, partner) && team->worker->handle == NULL)) {
        partner->carrier = CARRIER_RELAY;
        partner->message_bytes = layout_message_bytes(layout, peer->relay_is_socket, 1);
        partner->obstacle = peer->why_relayed;
    } else if (peer->ucx == UCX_CONNECTED || only_sends_unseen(peer, partner)) {
        partner->carrier = CARRIER_UCX;
        partner->message_bytes =
            layout_message_bytes(layout, ucx_is_socket(peer), team->worker->nics);
    } else {
        team_want_ucx(team, peer);
    }
}

/* Where this rank keeps the data that the partner's carrier moves. */
static bool choose_placement(const arrivals_t *arrivals, partner_t *partner, path_t *path)
{
    const task_t *task = arrivals->layout->task;
    *path = PATH_DIRECT;
    if (task->gpu == NULL || partner->carrier == CARRIER_UNKNOWN) {
        return true;
    }
    if (partner->carrier == CARRIER_UCX &&
        !find_reason_to_bounce(arrivals, partner, &partner->obstacle)) {
        return false;
    }
    if (partner->obstacle != NULL && task->never_bounces) {
        return FAIL("coll_gpuring_strict forbids moving GPU data through the host, to or from rank "
                    "%d: %s",
                    partner->rank, partner->obstacle);
    }
    if (partner->carrier != CARRIER_UCX || partner->obstacle != NULL) {
        *path = PATH_BOUNCED;
    }
    return true;
}

static bool may_be_mapped(const arrivals_t *arrivals, const partner_t *partner,
                          mapping_state_t mapping)
{
    const task_t *task = arrivals->layout->task;
    return task->gpu != NULL && exchanges_arrivals(task, partner) &&
           (mapping == MAPPING_UNPROVEN || mapping == MAPPING_PROVEN);
}

/* For one direction. A carrier that has been chosen stands. */
static bool choose_path(const arrivals_t *arrivals, partner_t *partner, mapping_state_t mapping,
                        path_t *path, bool *changed)
{
    path_t chosen = PATH_MAPPED;
    if (!may_be_mapped(arrivals, partner, mapping)) {
        if (partner->carrier == CARRIER_UNKNOWN) {
            choose_carrier(arrivals, partner);
            *changed |= partner->carrier != CARRIER_UNKNOWN;
        }
        if (!choose_placement(arrivals, partner, &chosen)) {
            return false;
        }
    }
    *changed |= *path != chosen;
    *path = chosen;
    return true;
}

bool paths_choose(const arrivals_t *arrivals, bool *changed)
{
    FOR_EACH_PARTNER (partner, arrivals->layout) {
        const partner_news_t *news = news_of(arrivals, partner);
        partner->in_node = peer_of(arrivals->layout->task, partner)->in_node;
        if (partner->inbound_bytes > 0 &&
            !choose_path(arrivals, partner, news->inbound, &partner->inbound, changed)) {
            return false;
        }
        if (partner->outbound_bytes > 0 &&
            !choose_path(arrivals, partner, news->outbound, &partner->outbound, changed)) {
            return false;
        }
    }
    return true;
}

bool paths_await_ucx(const partner_t *partner)
{
    return partner->carrier == CARRIER_UNKNOWN && !partner_is_all_mapped(partner);
}

bool paths_await_verdict(const layout_t *layout)
{
    FOR_EACH_PARTNER (partner, layout) {
        if ((partner->paths_taken & (PATH_DIRECT | PATH_BOUNCED)) != 0 &&
            peer_of(layout->task, partner)->ucx != UCX_CONNECTED) {
            return true;
        }
    }
    return false;
}

bool paths_use(const layout_t *layout, carrier_t carrier)
{
    FOR_EACH_PARTNER (partner, layout) {
        if (partner->carrier == carrier) {
            return true;
        }
    }
    return false;
}

path_t path_through(carrier_t carrier, path_t placement)
{
    if (carrier == CARRIER_UCX) {
        return placement;
    }
    return carrier == CARRIER_SHARED ? PATH_SHARED : PATH_RELAYED;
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
        const unsigned taken =
            partner->paths_taken | ((partner->inbound | partner->outbound) & PATH_MAPPED);
        assert(taken != PATH_NONE);
        paths |= taken;
        peer_t *peer = peer_of(task, partner);
        peer->last_path = 1U << (31 - __builtin_clz(taken)); /* the slowest has the highest bit */
        peer->last_obstacle = taken == PATH_RELAYED ? peer->why_relayed : partner->obstacle;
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
    if (arrivals->news[index].is_on_host) {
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
