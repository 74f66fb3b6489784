#include "transport/protocol.h"

#include <assert.h>

#include "support/error.h"
#include "transport/disconnect.h"
#include "transport/lease.h"

enum {
    /* Up to here, a copy through UCX's buffers is quicker than a handshake on any transport. */
    SHORT_BYTES = 8000,
};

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
    team_receive(&(message_t){worker, CARRIER_UCX, rendezvous ? DATA_AT_SENDER : DATA_IN_CARRIER,
                              header.envelope, .offer = header.offer, .bytes = bytes,
                              .payload = payload});
    return UCS_INPROGRESS;
}

/* The header of a control message may be unaligned. */
static ucs_status_t on_probe(void *worker, const void *header, size_t header_bytes, void *payload,
                             size_t bytes, const ucp_am_recv_param_t *param)
{
    (void)payload, (void)bytes, (void)param;
    uint64_t process = 0;
    memcpy(&process, header, MIN(header_bytes, sizeof process));
    endpoint_t *endpoint = worker_endpoint(worker, process);
    if (endpoint != NULL) {
        endpoint->has_been_heard = true;
    }
    return UCS_OK;
}

bool probe_send(endpoint_t *endpoint)
{
    const uint64_t process = endpoint->worker->process;
    return control_send(endpoint, AM_PROBE, &process, sizeof process);
}

static ucs_status_t on_credit(void *worker, const void *header, size_t header_bytes, void *payload,
                              size_t bytes, const ucp_am_recv_param_t *param)
{
    (void)payload, (void)bytes, (void)param;
    credit_t credit = {0};
    memcpy(&credit, header, MIN(header_bytes, sizeof credit));
    endpoint_t *endpoint = worker_endpoint(worker, credit.process);
    if (endpoint != NULL) {
        endpoint->unacknowledged -= credit.bytes;
    }
    return UCS_OK;
}

bool transport_start(worker_t *worker, const job_t *job)
{
    assert(worker->handle == NULL);
    if (!worker_start(worker, job) || !worker_subscribe(worker, AM_OFFER, on_offer, worker) ||
        !worker_subscribe(worker, AM_PROBE, on_probe, worker) ||
        !worker_subscribe(worker, AM_CREDIT, on_credit, worker) || !disconnect_prepare(worker)) {
        worker_drop_ucx(worker);
        return false;
    }
    return true;
}

bool transport_progress(worker_t *worker, bool *busy)
{
    if (worker->handle != NULL && !worker_progress(worker, busy)) {
        return false;
    }
    leases_progress(worker);
    messages_discard(&worker->unwanted);
    if (worker->has_lost_message) {
        return FAIL(
            "an offer was lost: out of host memory, or a peer runs another version of gpuring");
    }
    return true;
}

static void on_sent(void *request, ucs_status_t status, void *transfer)
{
    transfer_finish(transfer, status);
    ucx.ucp_request_free(request);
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
    if (region->on_gpu || endpoint->unacknowledged + credit_for(region->bytes) > CREDIT_BYTES) {
        return false;
    }
    /* On a socket a handshake would queue behind the data of earlier offers, and idle the link. */
    return peer->ucx_is_socket || region->bytes <= SHORT_BYTES;
}

void offer_through_relay(team_t *team, transfer_t *transfer)
{
    assert(!transfer->region.on_gpu);
    TAILQ_INSERT_TAIL(&team->relayed.transfers, transfer, in_queue);
}

void offer_through_ucx(const peer_t *peer, transfer_t *transfer)
{
    assert(peer->ucx == UCX_CONNECTED);
    endpoint_count_offer(peer->endpoint);
    const region_t *region = &transfer->region;
    const bool is_eager = goes_eagerly(peer, region);
    if (is_eager) {
        peer->endpoint->unacknowledged += credit_for(region->bytes);
    }
    ucp_request_param_t param = transfer_request(transfer);
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    param.flags = is_eager ? UCP_AM_SEND_FLAG_EAGER : UCP_AM_SEND_FLAG_RNDV;
    param.cb.send = on_sent;
    track(transfer,
          ucx.ucp_am_send_nbx(peer->endpoint->handle, AM_OFFER, &transfer->header,
                              sizeof transfer->header, region->address, region->bytes, &param));
}

void message_fetch(message_t *message, transfer_t *transfer)
{
    assert(message->place == DATA_AT_SENDER && message->bytes == transfer->region.bytes);
    if (message->carrier == CARRIER_RELAY) {
        assert(!transfer->region.on_gpu);
        transfer->tag = message->relayed.tag;
        TAILQ_INSERT_TAIL(&message->relayed.queue->transfers, transfer, in_queue);
    } else {
        ucp_request_param_t param = transfer_request(transfer);
        param.cb.recv_am = on_fetched;
        track(transfer, ucx.ucp_am_recv_data_nbx(message->worker->handle, message->payload,
                                                 transfer->region.address, message->bytes, &param));
    }
    free(message);
}
