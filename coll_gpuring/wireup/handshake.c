#include "wireup/handshake.h"

#include <assert.h>

#include "oob/leftovers.h"
#include "settings/current.h"
#include "state/context.h"
#include "support/error.h"
#include "support/log.h"
#include "wireup/connection.h"

typedef enum {
    AWAITS_RANK_INFO,
    AWAITS_LINK_NAME,
    AWAITS_ATTACHMENT
} handshake_stage_t;

typedef struct handshake {
    LIST_ENTRY(handshake) link;
    peer_t *peer;
    handshake_stage_t stage;
    oob_messages_t receive; /* of what it awaits */
    endpoint_t *endpoint;   /* once the peer's rank info has come */
    bool has_attached;

    /* From the peer. */
    rank_info_t info;
    link_name_t link_name;
    bool peer_has_attached;
} handshake_t;

static bool swap(const handshakes_t *handshakes, handshake_t *handshake, const void *own,
                 void *theirs, size_t bytes)
{
    const int rank = handshake->peer->rank;
    if (!oob_receive(&handshake->receive, handshakes->comm, TAG_HANDSHAKE, rank, theirs, bytes)) {
        return false;
    }
    return send_and_leave(handshakes->comm, TAG_HANDSHAKE, rank, own, bytes);
}

bool handshake_begin(handshakes_t *handshakes, int rank)
{
    assert(engine_is_held());
    peer_t *peer = team_peer(handshakes->team, rank);
    if (peer == NULL || peer->has_begun_handshake) {
        return peer != NULL;
    }
    handshake_t *handshake = allocate(1, sizeof *handshake);
    if (handshake == NULL) {
        return false;
    }
    handshake->peer = peer;
    LIST_INSERT_HEAD(&handshakes->under_way, handshake, link);
    peer->has_begun_handshake = true;
    return swap(handshakes, handshake, &handshakes->own, &handshake->info, sizeof(rank_info_t));
}

static bool read_rank_info(const handshakes_t *handshakes, handshake_t *handshake)
{
    const rank_info_t *own = &handshakes->own;
    const rank_info_t *other = &handshake->info;
    if (!full_signatures_agree(handshakes->comm, handshake->peer->rank, &other->signature,
                               handshakes->team->rank, &own->signature)) {
        return false;
    }
    handshake->peer->in_node =
        own->place.pod == other->place.pod && own->place.node == other->place.node;
    handshake->endpoint =
        endpoint_acquire(handshakes->team->worker, other->process, handshake->peer->in_node);
    return handshake->endpoint != NULL;
}

/* Makes this process's half, the first time. */
static bool swap_link_names(const handshakes_t *handshakes, handshake_t *handshake)
{
    endpoint_t *endpoint = handshake->endpoint;
    if (endpoint->node_link == NULL && cells_open(&endpoint->worker->cells, &gpuring.segment)) {
        endpoint->node_link = link_create(&gpuring.segment);
    }
    const link_name_t own =
        endpoint->node_link != NULL ? link_name(endpoint->node_link) : (link_name_t){0};
    handshake->stage = AWAITS_LINK_NAME;
    return swap(handshakes, handshake, &own, &handshake->link_name, sizeof own);
}

static bool attach_and_reply(const handshakes_t *handshakes, handshake_t *handshake)
{
    node_link_t *link = handshake->endpoint->node_link;
    handshake->has_attached = link != NULL && link_attach(link, handshake->link_name);
    handshake->stage = AWAITS_ATTACHMENT;
    return swap(handshakes, handshake, &handshake->has_attached, &handshake->peer_has_attached,
                sizeof(bool));
}

static const char *reason_for_no_link(const handshake_t *handshake)
{
    if (settings.shared_bytes == 0) {
        return "coll_gpuring_shared_bytes is 0";
    }
    if (handshake->endpoint->node_link == NULL) {
        return gpuring.segment.was_refused ? "the system refused shared memory"
                                           : "the node's shared memory is full";
    }
    if (handshake->link_name.segment.nonce == 0) {
        return "the peer has no shared memory";
    }
    return "one of the two could not attach the other's shared memory";
}

static bool take_link(team_t *team, const handshake_t *handshake)
{
    peer_t *peer = handshake->peer;
    if (!handshake->has_attached || !handshake->peer_has_attached) {
        peer->why_unlinked = reason_for_no_link(handshake);
        LOG(VERBOSE_START, "rank %d is reached without shared memory, since %s", peer->rank,
            peer->why_unlinked);
        return true;
    }
    if (!ARRAY_PUSH(team->linked_ranks, peer->rank)) {
        return false;
    }
    peer->link = handshake->endpoint->node_link;
    return true;
}

static void end_handshake(const handshakes_t *handshakes, handshake_t *handshake)
{
    LIST_REMOVE(handshake, link);
    if (handshake->endpoint != NULL) {
        endpoint_release(handshake->endpoint);
    }
    oob_messages_t receive = handshake->receive;
    abandon_messages(&receive, handshakes->comm, handshake);
    free(receive.items);
}

static bool conclude(handshakes_t *handshakes, handshake_t *handshake)
{
    peer_t *peer = handshake->peer;
    if (peer->in_node && !take_link(handshakes->team, handshake)) {
        return false;
    }
    handshakes->team->has_unlinked_peers |= peer->link == NULL;
    connection_prepare(peer);
    peer->team = handshake->info.team;
    peer->endpoint = handshake->endpoint;
    handshake->endpoint = NULL;
    end_handshake(handshakes, handshake);
    return true;
}

static bool advance(handshakes_t *handshakes, handshake_t *handshake)
{
    if (!oob_collect(&handshake->receive, NULL, NULL)) {
        return false;
    }
    if (handshake->receive.count > 0) {
        return true;
    }
    if (handshake->stage == AWAITS_LINK_NAME) {
        return attach_and_reply(handshakes, handshake);
    }
    if (handshake->stage == AWAITS_ATTACHMENT) {
        return conclude(handshakes, handshake);
    }
    if (!read_rank_info(handshakes, handshake)) {
        return false;
    }
    return handshake->peer->in_node ? swap_link_names(handshakes, handshake)
                                    : conclude(handshakes, handshake);
}

bool handshakes_progress(handshakes_t *handshakes)
{
    for (handshake_t *handshake = LIST_FIRST(&handshakes->under_way), *next; handshake != NULL;
         handshake = next) {
        next = LIST_NEXT(handshake, link);
        if (!advance(handshakes, handshake)) {
            return false;
        }
    }
    return true;
}

void handshakes_mark_awaited(const handshakes_t *handshakes, bool *awaited)
{
    const handshake_t *handshake;
    LIST_FOREACH (handshake, &handshakes->under_way, link) {
        awaited[handshake->peer->rank] = true;
    }
}

void handshakes_abandon(handshakes_t *handshakes)
{
    for (handshake_t *handshake = LIST_FIRST(&handshakes->under_way), *next; handshake != NULL;
         handshake = next) {
        next = LIST_NEXT(handshake, link);
        end_handshake(handshakes, handshake);
    }
}
