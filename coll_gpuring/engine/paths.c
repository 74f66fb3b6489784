#include "engine/paths.h"

#include <assert.h>

#include "support/error.h"
#include "transport/registration.h"

static const char beyond_bridge[] = "the host is faster between these PCIe host bridges";

static const peer_news_t *news_of(const arrivals_t *arrivals, const task_peer_t *peer)
{
    return &arrivals->news[peer - arrivals->layout->peers];
}

/* Between two GPUs of a node UCX would use a mapping of its own, and never know if it works. */
static bool needs_proof(const arrivals_t *arrivals, const task_peer_t *peer)
{
    const task_t *task = arrivals->layout->task;
    return task->mapping && exchanges_arrivals(task, peer) &&
           !news_of(arrivals, peer)->is_on_host &&
           !team_member(task, peer)->endpoint->has_proven_mapping;
}

/* A peer's UCX without CUDA would hang on GPU memory, unless a NIC reads it, as strict assumes. */
bool paths_may_give_gpu_memory(const task_t *task, const peer_t *member)
{
    return member->ucx_has_cuda || (!member->in_node && task->never_bounces);
}

static bool ucx_is_socket(const peer_t *member)
{
    if (member->ucx == UCX_CONNECTED) {
        return member->ucx_is_socket;
    }
    return !member->in_node && member->endpoint->worker->sockets;
}

/* Over a socket, or without IPC, UCX would stage device memory in small synchronous copies. */
static bool find_reason_to_bounce(const arrivals_t *arrivals, const task_peer_t *peer,
                                  const char **reason)
{
    const task_t *task = arrivals->layout->task;
    const peer_t *member = team_member(task, peer);
    if (ucx_is_socket(member)) {
        *reason = "the network is TCP";
    } else if (news_of(arrivals, peer)->is_beyond_bridge) {
        *reason = beyond_bridge;
    } else if (member->endpoint->why_unmappable != NULL) {
        *reason = member->endpoint->why_unmappable;
    } else if (task->resources->spares[MEMORY_LOCAL].has_substituted) {
        *reason = resources_shortage(task->resources); /* UCX would want some of it too */
    } else if (probe_ucx(task->team->worker, task->resources)) {
        *reason = obstacle_to_peer(task->resources, peer->in_node);
    } else {
        return false;
    }
    if (*reason == NULL && member->ucx == UCX_CONNECTED &&
        !paths_may_give_gpu_memory(task, member)) {
        *reason = "a peer's UCX has no CUDA support";
    }
    if (*reason == NULL && needs_proof(arrivals, peer)) {
        *reason = "no store to a peer's GPU has been seen to arrive yet";
    }
    return true;
}

/* Whether the pair's data in this call is of a kind that UCX carries, if it can. */
static bool is_for_ucx(const arrivals_t *arrivals, const task_peer_t *peer)
{
    const task_t *task = arrivals->layout->task;
    const peer_t *member = team_member(task, peer);
    if (member->host_data_takes_ucx) {
        return true;
    }
    const peer_news_t *news = news_of(arrivals, peer);
    return task->gpu != NULL && !news->is_on_host && !news->is_beyond_bridge;
}

/* Whether this rank only reads from a peer whose memory it cannot see. It must not ask that peer to
 * connect, which may be on the host and gone already. */
static bool only_sends_unseen(const peer_t *member, const task_peer_t *peer)
{
    return peer->outbound_bytes == 0 && member->link == NULL && !member->host_data_takes_ucx;
}

static void choose_carrier(const arrivals_t *arrivals, task_peer_t *peer)
{
    const layout_t *layout = arrivals->layout;
    team_t *team = layout->task->team;
    peer_t *member = team_member(layout->task, peer);
    const bool wants_ucx = is_for_ucx(arrivals, peer);
    if (!wants_ucx && member->link != NULL) {
        peer->carrier = CARRIER_SHARED;
        peer->message_bytes = FRAGMENT_BYTES;
    } else if (!wants_ucx || member->ucx == UCX_RULED_OUT ||
               (only_sends_unseen(member, peer) && team->worker->handle == NULL)) {
        peer->carrier = CARRIER_RELAY;
        peer->message_bytes = layout_message_bytes(layout, member->relay_is_socket, 1);
        peer->obstacle = member->why_relayed;
    } else if (member->ucx == UCX_CONNECTED || only_sends_unseen(member, peer)) {
        peer->carrier = CARRIER_UCX;
        peer->message_bytes =
            layout_message_bytes(layout, ucx_is_socket(member), team->worker->nics);
    } else {
        team_want_ucx(team, member);
    }
}

/* Where this rank keeps the data that the peer's carrier moves. */
static bool choose_placement(const arrivals_t *arrivals, task_peer_t *peer, path_t *path)
{
    const task_t *task = arrivals->layout->task;
    *path = PATH_DIRECT;
    if (task->gpu == NULL || peer->carrier == CARRIER_UNKNOWN) {
        return true;
    }
    if (peer->carrier == CARRIER_UCX && !find_reason_to_bounce(arrivals, peer, &peer->obstacle)) {
        return false;
    }
    if (peer->obstacle == NULL && task->folds_on_host && !peer->in_node) {
        peer->obstacle = "the CPU folds a short share sooner than a kernel";
    }
    if (peer->obstacle != NULL && task->never_bounces) {
        return FAIL("coll_gpuring_strict forbids moving GPU data through the host, to or from rank "
                    "%d: %s",
                    peer->rank, peer->obstacle);
    }
    if (peer->carrier != CARRIER_UCX || peer->obstacle != NULL) {
        *path = PATH_BOUNCED;
    }
    return true;
}

static bool may_be_mapped(const arrivals_t *arrivals, const task_peer_t *peer,
                          mapping_state_t mapping)
{
    const task_t *task = arrivals->layout->task;
    return task->gpu != NULL && exchanges_arrivals(task, peer) &&
           (mapping == MAPPING_UNPROVEN || mapping == MAPPING_PROVEN);
}

/* For one direction. A carrier that has been chosen stands. */
static bool choose_path(const arrivals_t *arrivals, task_peer_t *peer, mapping_state_t mapping,
                        path_t *path, bool *changed)
{
    path_t chosen = PATH_MAPPED;
    if (!may_be_mapped(arrivals, peer, mapping)) {
        if (peer->carrier == CARRIER_UNKNOWN) {
            choose_carrier(arrivals, peer);
            *changed |= peer->carrier != CARRIER_UNKNOWN;
        }
        if (!choose_placement(arrivals, peer, &chosen)) {
            return false;
        }
    }
    *changed |= *path != chosen;
    *path = chosen;
    return true;
}

bool paths_choose(const arrivals_t *arrivals, bool *changed)
{
    FOR_EACH_PEER (peer, arrivals->layout) {
        const peer_news_t *news = news_of(arrivals, peer);
        peer->in_node = team_member(arrivals->layout->task, peer)->in_node;
        if (peer->inbound_bytes > 0 &&
            !choose_path(arrivals, peer, news->inbound, &peer->inbound, changed)) {
            return false;
        }
        if (peer->outbound_bytes > 0 &&
            !choose_path(arrivals, peer, news->outbound, &peer->outbound, changed)) {
            return false;
        }
    }
    return true;
}

void paths_assume_mapped(layout_t *layout)
{
    FOR_EACH_PEER (peer, layout) {
        peer->in_node = true;
        peer->inbound = peer->inbound_bytes > 0 ? PATH_MAPPED : PATH_NONE;
        peer->outbound = peer->outbound_bytes > 0 ? PATH_MAPPED : PATH_NONE;
    }
}

int paths_find_unmapped(const arrivals_t *arrivals)
{
    for (int i = 0; i < arrivals->layout->task->plan->peer_count; i++) {
        const peer_news_t *news = &arrivals->news[i];
        if (peer_has_data(&arrivals->layout->peers[i]) &&
            (news->inbound != MAPPING_PROVEN || news->outbound != MAPPING_PROVEN)) {
            return i;
        }
    }
    return -1;
}

bool paths_await_ucx(const task_peer_t *peer)
{
    return peer->carrier == CARRIER_UNKNOWN && !peer_is_all_mapped(peer);
}

bool paths_await_verdict(const layout_t *layout)
{
    FOR_EACH_PEER (peer, layout) {
        if ((peer->paths_taken & (PATH_DIRECT | PATH_BOUNCED)) != 0 &&
            team_member(layout->task, peer)->ucx != UCX_CONNECTED) {
            return true;
        }
    }
    return false;
}

bool paths_use(const layout_t *layout, carrier_t carrier)
{
    FOR_EACH_PEER (peer, layout) {
        if (peer->carrier == carrier) {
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
    FOR_EACH_PEER (peer, layout) {
        if (!peer_is_all_mapped(peer)) {
            return false;
        }
    }
    return true;
}

unsigned paths_note(const layout_t *layout, const char **obstacle)
{
    const task_t *task = layout->task;
    unsigned paths = 0;
    FOR_EACH_PEER (peer, layout) {
        if (!peer_has_data(peer)) {
            continue;
        }
        const unsigned taken = peer->paths_taken | ((peer->inbound | peer->outbound) & PATH_MAPPED);
        assert(taken != PATH_NONE);
        paths |= taken;
        peer_t *member = team_member(task, peer);
        member->last_path = 1U << (31 - __builtin_clz(taken)); /* the slowest has the highest bit */
        member->last_obstacle = taken == PATH_RELAYED ? member->why_relayed : peer->obstacle;
        *obstacle = member->last_obstacle != NULL ? member->last_obstacle : *obstacle;
    }
    return paths;
}

const char *paths_why_unmapped(const arrivals_t *arrivals, int index)
{
    const task_t *task = arrivals->layout->task;
    const task_peer_t *peer = &arrivals->layout->peers[index];
    if (!peer->in_node) {
        return "it is on another node";
    }
    if (task->gpu == NULL) {
        return "this rank's buffers are on the host";
    }
    if (!task->mapping) {
        return "coll_gpuring_mapping is 0";
    }
    if (team_member(task, peer)->link == NULL) {
        return team_member(task, peer)->why_unlinked;
    }
    if (arrivals->news[index].is_on_host) {
        return "its buffers are on the host";
    }
    if (arrivals->news[index].is_beyond_bridge) {
        return beyond_bridge;
    }
    if (team_member(task, peer)->endpoint->loses_stores) {
        return "a trial store did not arrive";
    }
    if (team_member(task, peer)->endpoint->why_unmappable != NULL) {
        return "the driver refused";
    }
    return "a pool had no room for a window";
}
