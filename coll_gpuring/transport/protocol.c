#include "transport/protocol.h"

#include "support/array.h"
#include "support/error.h"
#include "transport/halves.h"
#include "transport/mapping.h"
#include "transport/registration.h"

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

typedef struct {
    offer_header_t header;
    uint64_t bytes;
    uint64_t token; /* the sender's transfer */
    /* The opening follows. */
} opening_notice_t;

typedef struct {
    uint64_t token;
    uint64_t asks_again;
} answer_t;

typedef struct {
    envelope_t envelope;
    arrival_t arrival;
} arrival_notice_t;

typedef struct {
    envelope_t envelope;
    signal_t signal;
} signal_notice_t;

static bool lost_message;

/* Even the shortest message holds one of UCX's buffers. */
static size_t credit_for(const endpoint_t *endpoint, size_t bytes)
{
    const size_t segment = endpoint->in_node ? SHARED_SEGMENT_BYTES : (size_t)NETWORK_SEGMENT_BYTES;
    return MAX(bytes, segment);
}

/* Whether it was put in an inbox. */
static bool post(const message_t *received)
{
    team_t *team = team_named(received->envelope.team);
    message_t *message = team != NULL ? malloc(sizeof *message) : NULL;
    if (message == NULL) {
        lost_message |= team != NULL;
        return false;
    }
    *message = *received;
    TAILQ_INSERT_TAIL(&team->inbox, message, link);
    team->messages_received++;
    return true;
}

/* Headers arrive unaligned. */
static bool read_header(void *to, size_t bytes, const void *header, size_t header_bytes)
{
    lost_message |= header_bytes != bytes;
    memcpy(to, header, MIN(bytes, header_bytes));
    return header_bytes == bytes;
}

static ucs_status_t on_offer(void *unused, const void *header, size_t header_bytes, void *payload,
                             size_t bytes, const ucp_am_recv_param_t *param)
{
    (void)unused;
    offer_header_t read;
    if (!read_header(&read, sizeof read, header, header_bytes)) {
        return UCS_OK;
    }
    const bool rendezvous = param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV;
    const message_t message = {.kind = rendezvous ? MESSAGE_RENDEZVOUS : MESSAGE_EAGER,
                               .envelope = read.envelope,
                               .offer = read.offer,
                               .bytes = bytes,
                               .payload = payload};
    return post(&message) ? UCS_INPROGRESS : UCS_OK;
}

static void on_opening(const void *header, size_t header_bytes)
{
    opening_notice_t notice;
    if (!read_header(&notice, sizeof notice, header, MIN(header_bytes, sizeof notice))) {
        return;
    }
    const size_t opening_bytes = header_bytes - sizeof notice;
    const message_t message = {.kind = MESSAGE_HALVES,
                               .envelope = notice.header.envelope,
                               .offer = notice.header.offer,
                               .bytes = notice.bytes,
                               .payload = malloc(opening_bytes),
                               .token = notice.token};
    if (message.payload == NULL) {
        lost_message = true;
        return;
    }
    memcpy(message.payload, (const char *)header + sizeof notice, opening_bytes);
    if (!post(&message)) {
        free(message.payload);
    }
}

static void on_answer(const void *header, size_t header_bytes)
{
    answer_t answer;
    if (read_header(&answer, sizeof answer, header, header_bytes)) {
        transfer_t *transfer = (transfer_t *)answer.token;
        transfer->asked_again = answer.asks_again;
        transfer_finish(transfer, UCS_OK);
    }
}

static void on_arrival(const void *header, size_t header_bytes)
{
    arrival_notice_t notice;
    if (read_header(&notice, sizeof notice, header, header_bytes)) {
        post(&(message_t){
            .kind = MESSAGE_ARRIVAL, .envelope = notice.envelope, .arrival = notice.arrival});
    }
}

static void on_signal(const void *header, size_t header_bytes)
{
    signal_notice_t notice;
    if (read_header(&notice, sizeof notice, header, header_bytes)) {
        post(&(message_t){
            .kind = MESSAGE_SIGNAL, .envelope = notice.envelope, .signal = notice.signal});
    }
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

static void on_credit(const void *header, size_t header_bytes)
{
    credit_t credit = {0};
    memcpy(&credit, header, MIN(header_bytes, sizeof credit));
    endpoint_t *endpoint = worker_endpoint(credit.process);
    if (endpoint != NULL) {
        endpoint->unacknowledged -= credit.bytes;
    }
}

bool transport_start(uint64_t process, int ranks_on_node)
{
    if (worker.handle != NULL) {
        return true;
    }
    if (worker_start(process, ranks_on_node) && worker_on_message(AM_OFFER, on_offer, NULL) &&
        worker_on_notice(AM_OPENING, on_opening) && worker_on_notice(AM_ANSWER, on_answer) &&
        worker_on_notice(AM_ARRIVAL, on_arrival) && worker_on_notice(AM_SIGNAL, on_signal) &&
        worker_on_notice(AM_CREDIT, on_credit) && worker_on_message(AM_WARM_UP, on_warm_up, NULL) &&
        teams_start() && mappings_start() && halves_start()) {
        return true;
    }
    worker_stop();
    return false;
}

void transport_stop(void)
{
    mappings_stop();
    registrations_stop();
    worker_stop();
}

bool transport_progress(bool *busy)
{
    *busy |= worker.handle != NULL && ucp_worker_progress(worker.handle) > 0;
    return (!lost_message && !mappings_lost_verdict()) ||
           FAIL("an offer was lost: out of host memory, or a peer runs another version of gpuring");
}

bool arrival_send(const peer_t *peer, const envelope_t *envelope, const arrival_t *arrival)
{
    const arrival_notice_t notice = {*envelope, *arrival};
    return worker_notify(peer->endpoint, AM_ARRIVAL, &notice, sizeof notice);
}

bool signal_send(const peer_t *peer, const envelope_t *envelope, signal_t signal)
{
    const signal_notice_t notice = {*envelope, signal};
    return worker_notify(peer->endpoint, AM_SIGNAL, &notice, sizeof notice);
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
    return peer->socket || region->bytes <= (peer->in_node ? SHORT_MESSAGE_BYTES : SHORT_BYTES);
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

void offer_send(const peer_t *peer, transfer_t *transfer)
{
    const region_t *region = &transfer->region;
    const bool is_eager = goes_eagerly(peer, region);
    if (is_eager) {
        peer->endpoint->unacknowledged += credit_for(peer->endpoint, region->bytes);
    }
    if (is_eager && peer->in_node && region->bytes > SHORT_BYTES && !peer->endpoint->is_warm &&
        worker_is_recent()) {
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

bool offer_send_opening(const peer_t *peer, transfer_t *transfer, const void *opening,
                        size_t opening_bytes)
{
    const opening_notice_t notice = {transfer->header, transfer->region.bytes, (uintptr_t)transfer};
    char both[sizeof notice + MOST_OPENING_BYTES];
    memcpy(both, &notice, sizeof notice);
    memcpy(both + sizeof notice, opening, opening_bytes);
    return worker_notify(peer->endpoint, AM_OPENING, both, sizeof notice + opening_bytes);
}

void message_fetch(message_t *message, transfer_t *transfer)
{
    ucp_request_param_t param = transfer_request(transfer);
    param.cb.recv_am = on_fetched;
    track(transfer, ucp_am_recv_data_nbx(worker.handle, message->payload, transfer->region.address,
                                         message->bytes, &param));
    free(message);
}

static bool answer(message_t *message, endpoint_t *endpoint, bool asks_again)
{
    const answer_t reply = {message->token, asks_again};
    free(message->payload);
    free(message);
    return endpoint == NULL || worker_notify(endpoint, AM_ANSWER, &reply, sizeof reply);
}

bool message_ask_again(message_t *message, endpoint_t *endpoint)
{
    return answer(message, endpoint, true);
}

static bool return_credit(endpoint_t *endpoint, size_t bytes)
{
    endpoint->consumed += credit_for(endpoint, bytes);
    if (endpoint->consumed < CREDIT_BATCH_BYTES) {
        return true;
    }
    const credit_t credit = {worker.process, endpoint->consumed};
    endpoint->consumed = 0;
    return worker_notify(endpoint, AM_CREDIT, &credit, sizeof credit);
}

bool message_release(message_t *message, endpoint_t *endpoint)
{
    if (message->kind == MESSAGE_HALVES) {
        return answer(message, endpoint, false);
    }
    if (!message_is_notice(message)) {
        ucp_am_data_release(worker.handle, message->payload);
    }
    const bool took_credit = message->kind == MESSAGE_EAGER && endpoint != NULL;
    const size_t bytes = message->bytes;
    free(message);
    return !took_credit || return_credit(endpoint, bytes);
}

void messages_discard(message_queue_t *queue)
{
    for (message_t *message = TAILQ_FIRST(queue), *next; message != NULL; message = next) {
        next = TAILQ_NEXT(message, link);
        message_release(message, NULL);
    }
    TAILQ_INIT(queue);
}
