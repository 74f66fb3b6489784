#include "transport/protocol.h"

#include <assert.h>

#include "support/error.h"
#include "transport/departure.h"
#include "transport/halves.h"
#include "transport/lease.h"

enum {
    /* Up to here, copying data through UCX's buffers is quicker than a handshake on any transport.
     */
    SHORT_BYTES = 8000,
    CREDIT_BYTES = 8 << 20,
    CREDIT_BATCH_BYTES = CREDIT_BYTES / 16,
    NETWORK_SEGMENT_BYTES = 8192,
};

typedef struct {
    uint64_t process; /* of the reader that returns it */
    uint64_t bytes;
} credit_t;

/* Even the shortest message holds one of UCX's buffers. */
static size_t credit_for(const endpoint_t *endpoint, size_t bytes)
{
    const size_t segment = endpoint->in_node ? SHARED_SEGMENT_BYTES : (size_t)NETWORK_SEGMENT_BYTES;
    return MAX(bytes, segment);
}

static ucs_status_t on_offer(void *worker, const void *unaligned, size_t header_bytes,
                             void *payload, size_t bytes, const ucp_am_recv_param_t *param)
{
    offer_header_t header;
    if (header_bytes != sizeof header) {
        ((worker_t *)worker)->has_lost_message = true;
        return UCS_OK;
    }
    memcpy(&header, unaligned, sizeof header);
    const bool rendezvous = param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV;
    team_receive(&(message_t){worker, rendezvous ? MESSAGE_RENDEZVOUS : MESSAGE_EAGER,
                              header.envelope, .offer = header.offer, .bytes = bytes,
                              .payload = payload});
    return UCS_INPROGRESS;
}

/* The reader's own first touch of a page is slow too. */
static ucs_status_t on_warm_up(void *unused, const void *header, size_t header_bytes, void *payload,
                               size_t bytes, const ucp_am_recv_param_t *param)
{
    (void)unused, (void)header, (void)header_bytes, (void)param;
    for (size_t offset = 0; offset < bytes; offset += PAGE_BYTES) {
        (void)((const volatile char *)payload)[offset];
    }
    return UCS_OK;
}

static void on_credit(worker_t *worker, const void *control)
{
    const credit_t *credit = control;
    endpoint_t *endpoint = worker_endpoint(worker, credit->process);
    if (endpoint != NULL) {
        endpoint->unacknowledged -= credit->bytes;
    }
}

bool transport_start(worker_t *worker, const job_t *job)
{
    assert(worker->handle == NULL && worker->endpoints == NULL);
    if (worker_start(worker, job) && worker_on_message(worker, AM_OFFER, on_offer) &&
        worker_on_message(worker, AM_WARM_UP, on_warm_up) &&
        worker_on_control(worker, AM_CREDIT, on_credit) && halves_start(worker) &&
        departure_prepare(worker)) {
        return true;
    }
    worker_stop(worker);
    return false;
}

bool transport_progress(worker_t *worker, bool *busy)
{
    if (worker->handle != NULL && !worker_progress(worker, busy)) {
        return false;
    }
    leases_progress(worker);
    messages_discard(&worker->unwanted);
    return !worker->has_lost_message ||
           FAIL("an offer was lost: out of host memory, or a peer runs another version of gpuring");
}

static void on_sent(void *request, ucs_status_t status, void *transfer)
{
    transfer_finish(transfer, status);
    ucp_request_free(request);
}

static void on_fetched(void *request, ucs_status_t status, size_t bytes, void *transfer)
{
    (void)bytes;
    on_sent(request, status, transfer);
}

/* UCX calls back only for a request that it could not settle at once. */
static void track(transfer_t *transfer, ucs_status_ptr_t request)
{
    if (!UCS_PTR_IS_PTR(request)) {
        transfer_finish(transfer, UCS_PTR_STATUS(request));
    }
}

static bool goes_eagerly(const peer_t *peer, const region_t *region)
{
    const endpoint_t *endpoint = peer->endpoint;
    if (region->on_gpu ||
        endpoint->unacknowledged + credit_for(endpoint, region->bytes) > CREDIT_BYTES) {
        return false;
    }
    /* On a socket a handshake would queue behind the data of earlier offers, and idle the link. */
    if (peer->socket) {
        return true;
    }
    /* An older UCX would cut a longer message into its small segments, which takes twice as long.
     */
    const bool has_wide_segments = peer->in_node && ucx_is_recent();
    return region->bytes <= (has_wide_segments ? SHORT_MESSAGE_BYTES : SHORT_BYTES);
}

/*
 * Messages go round the reader's segments, and one that is the first to touch its pages takes ten
 * times as long. So the first long message touches them all, rather than slow the next calls.
 */
static void warm_up(endpoint_t *endpoint)
{
    static char filling[SHORT_MESSAGE_BYTES];
    const ucp_request_param_t param = {.op_attr_mask =
                                           UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                       .flags = UCP_AM_SEND_FLAG_EAGER,
                                       .memory_type = UCS_MEMORY_TYPE_HOST};
    endpoint->is_warm = true;
    for (int i = 0; i < SHARED_SEGMENTS; i++) {
        /* If one fails, so does the message that follows. */
        ucs_status_ptr_t request =
            ucp_am_send_nbx(endpoint->handle, AM_WARM_UP, NULL, 0, filling, sizeof filling, &param);
        if (UCS_PTR_IS_PTR(request)) {
            ucp_request_free(request);
        }
    }
}

static void leave_to_relay(relay_queue_t *relay, transfer_t *transfer, int rank)
{
    assert(!transfer->region.on_gpu);
    transfer->rank = rank;
    TAILQ_INSERT_TAIL(&relay->transfers, transfer, in_relay);
}

void offer_send(const peer_t *peer, transfer_t *transfer)
{
    if (peer->relay != NULL) {
        leave_to_relay(peer->relay, transfer, peer->rank);
        return;
    }
    endpoint_count_offer(peer->endpoint);
    const region_t *region = &transfer->region;
    const bool is_eager = goes_eagerly(peer, region);
    if (is_eager) {
        peer->endpoint->unacknowledged += credit_for(peer->endpoint, region->bytes);
    }
    if (is_eager && peer->in_node && region->bytes > SHORT_BYTES && !peer->endpoint->is_warm) {
        warm_up(peer->endpoint);
    }
    ucp_request_param_t param = transfer_request(transfer);
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    param.flags = is_eager ? UCP_AM_SEND_FLAG_EAGER : UCP_AM_SEND_FLAG_RNDV;
    param.cb.send = on_sent;
    track(transfer,
          ucp_am_send_nbx(peer->endpoint->handle, AM_OFFER, &transfer->header,
                          sizeof transfer->header, region->address, region->bytes, &param));
}

void message_fetch(message_t *message, transfer_t *transfer)
{
    assert(message->bytes == transfer->region.bytes);
    if (message->kind == MESSAGE_RELAYED) {
        transfer->ticket = message->ticket;
        leave_to_relay(message->payload, transfer, message->envelope.rank);
    } else {
        assert(message->kind == MESSAGE_RENDEZVOUS);
        ucp_request_param_t param = transfer_request(transfer);
        param.cb.recv_am = on_fetched;
        track(transfer, ucp_am_recv_data_nbx(message->worker->handle, message->payload,
                                             transfer->region.address, message->bytes, &param));
    }
    free(message);
}

static bool return_credit(endpoint_t *endpoint, size_t bytes)
{
    endpoint->consumed += credit_for(endpoint, bytes);
    if (endpoint->consumed < CREDIT_BATCH_BYTES) {
        return true;
    }
    const credit_t credit = {endpoint->worker->process, endpoint->consumed};
    endpoint->consumed = 0;
    return control_send(endpoint, AM_CREDIT, &credit, sizeof credit);
}

bool message_release(message_t *message)
{
    if (message->kind == MESSAGE_HALVES) {
        return halves_answer(message, false);
    }
    if (message->kind == MESSAGE_RELAYED) {
        relay_queue_t *relay = message->payload;
        TAILQ_INSERT_TAIL(&relay->declined, message, link);
        return true;
    }
    ucp_am_data_release(message->worker->handle, message->payload);
    endpoint_t *creditor = message->kind == MESSAGE_EAGER ? message_sender(message) : NULL;
    const bool ok = creditor == NULL || return_credit(creditor, message->bytes);
    free(message);
    return ok;
}

void message_discard(message_queue_t *queue, message_t *message)
{
    TAILQ_REMOVE(queue, message, link);
    (void)message_release(message); /* if this fails, so has the endpoint, which reports itself */
}

void messages_discard(message_queue_t *queue)
{
    FOR_EACH_MESSAGE (message, queue) {
        message_discard(queue, message);
    }
}
