#include "comm/meeting.h"

#include <assert.h>

#include "call/signature.h"
#include "comm/context.h"
#include "comm/leftovers.h"
#include "ompi/selection.h"
#include "settings/current.h"
#include "support/error.h"
#include "support/log.h"

typedef struct {
    link_name_t link;
    char ucx[];
} address_t;

typedef struct {
    bool is_connected, is_linked;
} result_t;

typedef enum {
    AWAITS_GREETING,
    AWAITS_ADDRESS,
    AWAITS_RESULT
} meeting_stage_t;

typedef struct meeting {
    LIST_ENTRY(meeting) link;
    peer_t *peer;
    bool in_node;
    meeting_stage_t stage;
    oob_messages_t receive; /* of what it awaits */
    endpoint_t *endpoint;   /* once the greeting has come */
    result_t result;

    /* From the peer. */
    greeting_t greeting;
    address_t *address;
    result_t peers_result;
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

static bool wants_link(const meeting_t *meeting)
{
    return meeting->in_node && settings.tuning.model.mapping;
}

/* Makes this process's half, the first time. */
static link_name_t name_own_link(const meeting_t *meeting)
{
    endpoint_t *endpoint = meeting->endpoint;
    if (wants_link(meeting) && endpoint->node_link == NULL) {
        endpoint->node_link = link_create(&gpuring.segment);
    }
    return endpoint->node_link != NULL ? link_name(endpoint->node_link) : (link_name_t){0};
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
    meeting->endpoint = endpoint_acquire(meetings->team->worker, other->process, meeting->in_node);
    if (meeting->endpoint == NULL) {
        return false;
    }
    const address_kind_t kind = meeting->in_node ? ADDRESS_IN_NODE : ADDRESS_NETWORK;
    const size_t own_bytes = sizeof(address_t) + own->address_bytes[kind];
    const size_t their_bytes = sizeof(address_t) + other->address_bytes[kind];
    meeting->address = allocate(1, their_bytes);
    if (meeting->address == NULL) {
        return false;
    }
    address_t *address = allocate(1, own_bytes);
    if (address == NULL) {
        return false;
    }
    address->link = name_own_link(meeting);
    if (own->has_ucx) {
        memcpy(address->ucx, meetings->team->worker->address[kind], own->address_bytes[kind]);
    }
    meeting->stage = AWAITS_ADDRESS;
    const bool is_sent = swap(meetings, meeting, address, own_bytes, meeting->address, their_bytes);
    free(address);
    return is_sent;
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
    result_t *result = &meeting->result;
    node_link_t *link = meeting->endpoint->node_link;
    if (meetings->greeting.has_ucx && meeting->greeting.has_ucx &&
        reason_to_prefer_relay(meeting, &meetings->greeting) == NULL) {
        result->is_connected = endpoint_connect(meeting->endpoint, meeting->address->ucx);
    }
    if (link != NULL) {
        result->is_linked = link_attach(link, meeting->address->link);
    }
    meeting->stage = AWAITS_RESULT;
    return swap(meetings, meeting, result, sizeof *result, &meeting->peers_result,
                sizeof meeting->peers_result);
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
    if (meeting->address->link.segment.nonce == 0) {
        return "the peer has no shared memory";
    }
    return "one of the two could not attach the other's shared memory";
}

static bool take_link(team_t *team, const meeting_t *meeting)
{
    peer_t *peer = meeting->peer;
    if (!peer->in_node || !wants_link(meeting)) {
        return true;
    }
    if (!meeting->result.is_linked || !meeting->peers_result.is_linked) {
        peer->why_unlinked = reason_for_no_link(meeting);
        LOG(VERBOSE_START, "GPU data to and from rank %d goes through UCX, since %s", peer->rank,
            peer->why_unlinked);
        return true;
    }
    if (!ARRAY_PUSH(team->linked_ranks, peer->rank)) {
        return FAIL("out of host memory for a list of peers");
    }
    peer->link = meeting->endpoint->node_link;
    return true;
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
    if (meeting->result.is_connected && meeting->peers_result.is_connected) {
        peer->in_node = meeting->in_node;
        peer->ucx_has_cuda = meeting->greeting.ucx_has_cuda;
        peer->wide_segments = meeting->greeting.wide_segments;
        peer->socket =
            !meeting->in_node && (meeting->greeting.sockets || meetings->greeting.sockets);
    } else if (!take_relay(meetings, meeting)) {
        return false;
    }
    if (!take_link(meetings->team, meeting)) {
        return false;
    }
    meetings->team->has_unlinked_peers |= peer->link == NULL;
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
    const bool awaits_address = meeting->stage == AWAITS_ADDRESS;
    void *in_use = awaits_address ? (void *)meeting->address : meeting;
    free(awaits_address ? meeting : (void *)meeting->address);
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
    if (meeting->stage == AWAITS_GREETING) {
        return swap_addresses(meetings, meeting);
    }
    if (meeting->stage == AWAITS_ADDRESS) {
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
