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
} meeting_stage_t;

typedef struct meeting {
    LIST_ENTRY(meeting) link;
    peer_t *peer;
    meeting_stage_t stage;
    oob_messages_t receive; /* of what it awaits */
    endpoint_t *endpoint;   /* once the peer's rank info has come */
    bool has_attached;

    /* From the peer. */
    rank_info_t info;
    link_name_t link_name;
    bool peer_has_attached;
} meeting_t;

static bool swap(const meetings_t *meetings, meeting_t *meeting, const void *own, void *theirs,
                 size_t bytes)
{
    const int rank = meeting->peer->rank;
    if (!oob_receive(&meeting->receive, meetings->comm, TAG_MEETING, rank, theirs, bytes)) {
        return false;
    }
    return send_and_leave(meetings->comm, TAG_MEETING, rank, own, bytes);
}

bool meeting_begin(meetings_t *meetings, int rank)
{
    assert(engine_is_held());
    peer_t *peer = team_peer(meetings->team, rank);
    if (peer == NULL || peer->is_greeted) {
        return peer != NULL;
    }
    meeting_t *meeting = allocate(1, sizeof *meeting);
    if (meeting == NULL) {
        return false;
    }
    meeting->peer = peer;
    LIST_INSERT_HEAD(&meetings->under_way, meeting, link);
    peer->is_greeted = true;
    return swap(meetings, meeting, &meetings->own, &meeting->info, sizeof(rank_info_t));
}

static bool read_rank_info(const meetings_t *meetings, meeting_t *meeting)
{
    const rank_info_t *own = &meetings->own;
    const rank_info_t *other = &meeting->info;
    if (!claims_agree(meetings->comm, meeting->peer->rank, &other->claim, meetings->team->rank,
                      &own->claim)) {
        return false;
    }
    meeting->peer->in_node =
        own->place.pod == other->place.pod && own->place.node == other->place.node;
    meeting->endpoint =
        endpoint_acquire(meetings->team->worker, other->process, meeting->peer->in_node);
    return meeting->endpoint != NULL;
}

/* Makes this process's half, the first time. */
static bool swap_link_names(const meetings_t *meetings, meeting_t *meeting)
{
    endpoint_t *endpoint = meeting->endpoint;
    if (endpoint->node_link == NULL && cells_open(&endpoint->worker->cells, &gpuring.segment)) {
        endpoint->node_link = link_create(&gpuring.segment);
    }
    const link_name_t own =
        endpoint->node_link != NULL ? link_name(endpoint->node_link) : (link_name_t){0};
    meeting->stage = AWAITS_LINK_NAME;
    return swap(meetings, meeting, &own, &meeting->link_name, sizeof own);
}

static bool attach_and_reply(const meetings_t *meetings, meeting_t *meeting)
{
    node_link_t *link = meeting->endpoint->node_link;
    meeting->has_attached = link != NULL && link_attach(link, meeting->link_name);
    meeting->stage = AWAITS_ATTACHMENT;
    return swap(meetings, meeting, &meeting->has_attached, &meeting->peer_has_attached,
                sizeof(bool));
}

static const char *reason_for_no_link(const meeting_t *meeting)
{
    if (settings.shared_bytes == 0) {
        return "coll_gpuring_shared_bytes is 0";
    }
    if (meeting->endpoint->node_link == NULL) {
        return gpuring.segment.was_refused ? "the system refused shared memory"
                                           : "the node's shared memory is full";
    }
    if (meeting->link_name.segment.nonce == 0) {
        return "the peer has no shared memory";
    }
    return "one of the two could not attach the other's shared memory";
}

static bool take_link(team_t *team, const meeting_t *meeting)
{
    peer_t *peer = meeting->peer;
    if (!meeting->has_attached || !meeting->peer_has_attached) {
        peer->why_unlinked = reason_for_no_link(meeting);
        LOG(VERBOSE_START, "rank %d is reached without shared memory, since %s", peer->rank,
            peer->why_unlinked);
        return true;
    }
    if (!ARRAY_PUSH(team->linked_ranks, peer->rank)) {
        return false;
    }
    peer->link = meeting->endpoint->node_link;
    return true;
}

static void end_meeting(const meetings_t *meetings, meeting_t *meeting)
{
    LIST_REMOVE(meeting, link);
    if (meeting->endpoint != NULL) {
        endpoint_release(meeting->endpoint);
    }
    oob_messages_t receive = meeting->receive;
    abandon_messages(&receive, meetings->comm, meeting);
    free(receive.items);
}

static bool conclude(meetings_t *meetings, meeting_t *meeting)
{
    peer_t *peer = meeting->peer;
    if (peer->in_node && !take_link(meetings->team, meeting)) {
        return false;
    }
    meetings->team->has_unlinked_peers |= peer->link == NULL;
    connection_prepare(peer);
    peer->team = meeting->info.team;
    peer->endpoint = meeting->endpoint;
    meeting->endpoint = NULL;
    end_meeting(meetings, meeting);
    return true;
}

static bool advance(meetings_t *meetings, meeting_t *meeting)
{
    if (!oob_collect(&meeting->receive, NULL, NULL)) {
        return false;
    }
    if (meeting->receive.count > 0) {
        return true;
    }
    if (meeting->stage == AWAITS_LINK_NAME) {
        return attach_and_reply(meetings, meeting);
    }
    if (meeting->stage == AWAITS_ATTACHMENT) {
        return conclude(meetings, meeting);
    }
    if (!read_rank_info(meetings, meeting)) {
        return false;
    }
    return meeting->peer->in_node ? swap_link_names(meetings, meeting)
                                  : conclude(meetings, meeting);
}

bool meetings_progress(meetings_t *meetings)
{
    for (meeting_t *meeting = LIST_FIRST(&meetings->under_way), *next; meeting != NULL;
         meeting = next) {
        next = LIST_NEXT(meeting, link);
        if (!advance(meetings, meeting)) {
            return false;
        }
    }
    return true;
}

void meetings_mark_awaited(const meetings_t *meetings, bool *awaited)
{
    const meeting_t *meeting;
    LIST_FOREACH (meeting, &meetings->under_way, link) {
        awaited[meeting->peer->rank] = true;
    }
}

void meetings_abandon(meetings_t *meetings)
{
    for (meeting_t *meeting = LIST_FIRST(&meetings->under_way), *next; meeting != NULL;
         meeting = next) {
        next = LIST_NEXT(meeting, link);
        end_meeting(meetings, meeting);
    }
}
