#include "comm/meeting.h"

#include <assert.h>

#include "call/signature.h"
#include "comm/context.h"
#include "comm/leftovers.h"
#include "ompi/selection.h"
#include "settings/current.h"
#include "support/error.h"

typedef struct meeting {
    LIST_ENTRY(meeting) link;
    peer_t *peer;
    bool in_node;
    oob_messages_t receive; /* of the greeting, the address or the outcome, in turn */
    endpoint_t *endpoint;   /* once the address has come */
    bool is_connected;

    /* From the peer. */
    greeting_t greeting;
    void *address;
    bool peer_is_connected;
} meeting_t;

/* Slurm gives the switches from the root down, and then the node. */
static uint64_t own_pod(void)
{
    const char *path = getenv("SLURM_TOPOLOGY_ADDR");
    const char *node = path != NULL ? strrchr(path, '.') : NULL;
    if (settings.pod != 0 || node == NULL) {
        return settings.pod;
    }
    phrase_t switches = {""};
    phrase_add(&switches, "%.*s", (int)(node - path), path);
    return text_hash(switches.text);
}

void meetings_init(meetings_t *meetings, ompi_communicator_t *comm, team_t *team)
{
    const worker_t *worker = team->worker;
    const bool has_ucx = worker->handle != NULL;
    greeting_t greeting = {.process = worker->process,
                           .team = team->id,
                           .pod = own_pod(),
                           .node = text_hash(own_node_name()),
                           .has_ucx = has_ucx,
                           .ucx_has_cuda = has_ucx && worker_supports_cuda(worker),
                           .sockets = worker->sockets && !settings.tcp_as_rdma,
                           .wide_segments = worker->wide_segments,
                           .pml_has_fabric = pml_has_fabric(),
                           .settings = settings.fingerprints};
    memcpy(greeting.address_bytes, worker->address_bytes, sizeof greeting.address_bytes);
    *meetings = (meetings_t){comm, team, .greeting = greeting};
}

bool prefers_fabric(const greeting_t *greeting)
{
    return greeting->pml_has_fabric &&
           (settings.transport == TRANSPORT_PML ||
            (settings.transport == TRANSPORT_AUTO && greeting->sockets));
}

static bool swap(const meetings_t *meetings, meeting_t *meeting, const void *own, size_t own_bytes,
                 void *theirs, size_t their_bytes)
{
    const int rank = meeting->peer->rank;
    return oob_receive(&meeting->receive, meetings->comm, TAG_MEETING, rank, theirs, their_bytes) &&
           send_and_leave(meetings->comm, TAG_MEETING, rank, own, own_bytes);
}

bool meeting_begin(meetings_t *meetings, peer_t *peer)
{
    assert(!peer->is_greeted);
    meeting_t *meeting = allocate(1, sizeof *meeting);
    if (meeting == NULL) {
        return false;
    }
    meeting->peer = peer;
    LIST_INSERT_HEAD(&meetings->under_way, meeting, link);
    peer->is_greeted = true;
    return swap(meetings, meeting, &meetings->greeting, sizeof(greeting_t), &meeting->greeting,
                sizeof(greeting_t));
}

static bool swap_addresses(const meetings_t *meetings, meeting_t *meeting)
{
    const greeting_t *own = &meetings->greeting;
    const greeting_t *other = &meeting->greeting;
    if (!claims_agree(meetings->comm, meeting->peer->rank, &(claim_t){.settings = other->settings},
                      meetings->team->rank, &(claim_t){.settings = own->settings})) {
        return false;
    }
    meeting->in_node = own->pod == other->pod && own->node == other->node;
    const address_kind_t kind = meeting->in_node ? ADDRESS_IN_NODE : ADDRESS_NETWORK;
    meeting->address = allocate(1, other->address_bytes[kind]);
    return meeting->address != NULL &&
           swap(meetings, meeting, meetings->team->worker->address[kind], own->address_bytes[kind],
                meeting->address, other->address_bytes[kind]);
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
    meeting->endpoint =
        endpoint_acquire(meetings->team->worker, meeting->greeting.process, meeting->in_node);
    if (meeting->endpoint == NULL) {
        return false;
    }
    meeting->is_connected = meetings->greeting.has_ucx && meeting->greeting.has_ucx &&
                            reason_to_prefer_relay(meeting, &meetings->greeting) == NULL &&
                            endpoint_connect(meeting->endpoint, meeting->address);
    return swap(meetings, meeting, &meeting->is_connected, sizeof(bool),
                &meeting->peer_is_connected, sizeof(bool));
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
        peer->wide_segments = meeting->greeting.wide_segments;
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

static void end_meeting(const meetings_t *meetings, meeting_t *meeting)
{
    LIST_REMOVE(meeting, link);
    if (meeting->endpoint != NULL) {
        endpoint_release(meeting->endpoint);
    }
    /* The one receive that may be under way writes to the address, or else to the meeting. */
    oob_messages_t receive = meeting->receive;
    const bool awaits_address = meeting->address != NULL && meeting->endpoint == NULL;
    void *in_use = awaits_address ? meeting->address : meeting;
    free(awaits_address ? meeting : meeting->address);
    oob_cancel_receives(&receive);
    leave_messages(&receive, meetings->comm, in_use);
    free(receive.items);
}

static bool advance(meetings_t *meetings, meeting_t *meeting)
{
    if (!oob_collect(&meeting->receive, NULL, NULL)) {
        return false;
    }
    if (meeting->receive.count > 0) {
        return true;
    }
    if (meeting->address == NULL) {
        return swap_addresses(meetings, meeting);
    }
    if (meeting->endpoint == NULL) {
        return connect_and_reply(meetings, meeting);
    }
    if (!conclude(meetings, meeting)) {
        return false;
    }
    end_meeting(meetings, meeting);
    return true;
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
