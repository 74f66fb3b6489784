#include "comm/meeting.h"

#include <assert.h>

#include "comm/context.h"
#include "ompi/selection.h"
#include "settings/current.h"
#include "support/error.h"

typedef struct meeting {
    LIST_ENTRY(meeting) link;
    peer_t *peer;
    bool in_node;
    oob_messages_t introduction, reply; /* the receives that it waits for */
    endpoint_t *endpoint;               /* once the introduction has come */
    bool is_connected;

    /* From the peer. */
    bool peer_is_connected;
    greeting_t greeting;
    _Alignas(max_align_t) char address[];
} meeting_t;

void meetings_init(meetings_t *meetings, ompi_communicator_t *comm, team_t *team)
{
    const worker_t *worker = team->worker;
    const bool has_ucx = worker->handle != NULL;
    const greeting_t greeting = {.process = worker->process,
                                 .team = team->id,
                                 .has_ucx = has_ucx,
                                 .ucx_has_cuda = has_ucx && worker_supports_cuda(worker),
                                 .sockets = worker->sockets && !settings.tcp_as_rdma,
                                 .pml_has_fabric = pml_has_fabric()};
    *meetings = (meetings_t){comm, team, .greeting = greeting};
}

bool prefers_fabric(const greeting_t *greeting)
{
    return greeting->pml_has_fabric &&
           (settings.transport == TRANSPORT_PML ||
            (settings.transport == TRANSPORT_AUTO && greeting->sockets));
}

bool meeting_begin(meetings_t *meetings, peer_t *peer, bool in_node)
{
    assert(!peer->is_greeted);
    meeting_t *meeting = allocate(1, sizeof *meeting + meetings->address_bytes);
    if (meeting == NULL) {
        return false;
    }
    *meeting = (meeting_t){.peer = peer, .in_node = in_node};
    LIST_INSERT_HEAD(&meetings->under_way, meeting, link);
    peer->is_greeted = true;

    ompi_communicator_t *comm = meetings->comm;
    const worker_t *worker = meetings->team->worker;
    const address_kind_t kind = in_node ? ADDRESS_IN_NODE : ADDRESS_NETWORK;
    const int rank = peer->rank;
    return oob_receive(&meeting->introduction, comm, TAG_WIREUP, rank, &meeting->greeting,
                       sizeof(greeting_t)) &&
           oob_receive(&meeting->introduction, comm, TAG_WIREUP, rank, meeting->address,
                       meetings->address_bytes) &&
           oob_receive(&meeting->reply, comm, TAG_WIREUP, rank, &meeting->peer_is_connected,
                       sizeof(bool)) &&
           oob_send_and_forget(meetings->comm, TAG_WIREUP, rank, &meetings->greeting,
                               sizeof(greeting_t)) &&
           oob_send_and_forget(meetings->comm, TAG_WIREUP, rank, worker->address[kind],
                               worker->address_bytes[kind]);
}

/* NULL unless the two choose the relay. Both come to the same answer. */
static const char *reason_to_prefer_relay(const meeting_t *meeting, const greeting_t *own)
{
    const greeting_t *other = &meeting->greeting;
    if (meeting->in_node) {
        return NULL;
    }
    if (settings.transport == TRANSPORT_PML) {
        return "coll_gpuring_transport is pml";
    }
    if (own->pml_has_fabric && other->pml_has_fabric &&
        (prefers_fabric(own) || prefers_fabric(other))) {
        return "UCX has only TCP, and Open MPI has a faster network";
    }
    return NULL;
}

static bool connect_and_reply(meetings_t *meetings, meeting_t *meeting)
{
    static const bool outcomes[] = {false, true};
    meeting->endpoint =
        endpoint_acquire(meetings->team->worker, meeting->greeting.process, meeting->in_node);
    if (meeting->endpoint == NULL) {
        return false;
    }
    meeting->is_connected = meetings->greeting.has_ucx && meeting->greeting.has_ucx &&
                            reason_to_prefer_relay(meeting, &meetings->greeting) == NULL &&
                            endpoint_connect(meeting->endpoint, meeting->address);
    return oob_send_and_forget(meetings->comm, TAG_WIREUP, meeting->peer->rank,
                               &outcomes[meeting->is_connected], sizeof(bool));
}

static bool take_relay(meetings_t *meetings, const meeting_t *meeting)
{
    peer_t *peer = meeting->peer;
    peer->why_relayed = reason_to_prefer_relay(meeting, &meetings->greeting);
    if (peer->why_relayed == NULL) {
        const bool both_have_ucx = meetings->greeting.has_ucx && meeting->greeting.has_ucx;
        peer->why_relayed =
            both_have_ucx ? "UCX cannot reach a peer" : "UCX could not start on a rank";
        if (settings.strict) {
            return FAIL("coll_gpuring_strict forbids relaying data through Open MPI, to or from "
                        "rank %d: %s",
                        peer->rank,
                        meetings->greeting.has_ucx ? peer->why_relayed : gpuring.ucx_failure.text);
        }
    }
    if (meetings->relay == NULL) {
        meetings->relay = relay_create(meetings->comm, meetings->team);
    }
    peer->relay = &meetings->team->relayed;
    return meetings->relay != NULL;
}

static bool conclude(meetings_t *meetings, meeting_t *meeting)
{
    peer_t *peer = meeting->peer;
    if (meeting->is_connected && meeting->peer_is_connected) {
        peer->in_node = meeting->in_node;
        peer->ucx_has_cuda = meeting->greeting.ucx_has_cuda;
        peer->socket =
            !meeting->in_node && (meeting->greeting.sockets || meetings->greeting.sockets);
    } else if (!take_relay(meetings, meeting)) {
        return false;
    }
    peer->team = meeting->greeting.team;
    peer->endpoint = meeting->endpoint;
    meeting->endpoint = NULL;
    return true;
}

/* Returns false if Open MPI may still write to it, and it must therefore stay. */
static bool end_meeting(meeting_t *meeting)
{
    LIST_REMOVE(meeting, link);
    if (meeting->endpoint != NULL) {
        endpoint_release(meeting->endpoint);
    }
    const bool has_introduction = oob_forget(&meeting->introduction);
    const bool has_reply = oob_forget(&meeting->reply);
    free_unless_lent(meeting, !has_introduction || !has_reply);
    return has_introduction && has_reply;
}

static bool advance(meetings_t *meetings, meeting_t *meeting)
{
    if (!oob_collect(&meeting->introduction, NULL, NULL) ||
        !oob_collect(&meeting->reply, NULL, NULL)) {
        return false;
    }
    if (meeting->introduction.count > 0) {
        return true;
    }
    if (meeting->endpoint == NULL && !connect_and_reply(meetings, meeting)) {
        return false;
    }
    return meeting->reply.count > 0 || (conclude(meetings, meeting) && end_meeting(meeting));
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
        /* The peer's reply is what shows that it has the greeting. */
        meetings->lent_greeting |= !end_meeting(meeting);
    }
}
