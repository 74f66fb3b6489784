#include "engine/offers.h"

#include <search.h>
#include <stdio.h>

#include "engine/halves.h"
#include "support/array.h"
#include "support/clock.h"
#include "support/fault.h"

enum {
    /* Up to here, copying data through UCX's buffers is quicker than a handshake. */
    SHORT_BYTES = 8000,
    CREDIT_BYTES = 8 << 20,
    CREDIT_BATCH_BYTES = CREDIT_BYTES / 16,
    NETWORK_SEGMENT_BYTES = 8192,
    MOST_SPARE_MESSAGES = 256,
};

typedef struct {
    uint64_t process; /* of the reader that returns it */
    uint64_t bytes;
} credit_t;

typedef struct {
    offer_header_t header;
    spot_t spot;
    uint64_t bytes;
    uint64_t token; /* the sender's transfer */
    /* An opening follows, if there is no spot. */
} spot_notice_t;

typedef struct {
    uint64_t token;
    uint64_t asks_again;
} answer_t;

typedef struct {
    uint64_t channel;
    failure_t failure;
} failure_notice_t;

static void *channel_tree;
static bool lost_message;
static message_t *spare_messages;
static int spare_count;

static int compare_channels(const void *a, const void *b)
{
    return COMPARE(((const channel_t *)a)->name, ((const channel_t *)b)->name);
}

/* NULL if the communicator has been freed, as it may be after a failed call. */
static channel_t *channel_named(uint64_t name)
{
    const channel_t key = {.name = name};
    channel_t **found = tfind(&key, &channel_tree, compare_channels);
    return found != NULL ? *found : NULL;
}

/* Even the shortest message holds one of UCX's buffers. */
static size_t credit_for(const endpoint_t *endpoint, size_t bytes)
{
    const size_t segment = endpoint->in_node ? SHARED_SEGMENT_BYTES : (size_t)NETWORK_SEGMENT_BYTES;
    return GREATER(bytes, segment);
}

static message_t *message_create(void)
{
    message_t *message = spare_messages;
    spare_messages = message != NULL ? message->next : NULL;
    spare_count -= message != NULL;
    return message != NULL ? message : malloc(sizeof *message);
}

static void message_destroy(message_t *message)
{
    if (spare_count == MOST_SPARE_MESSAGES) {
        free(message);
        return;
    }
    message->next = spare_messages;
    spare_messages = message;
    spare_count++;
}

/* Whether it was put in an inbox. */
static bool post(const message_t *arrived)
{
    channel_t *channel = channel_named(arrived->header.channel);
    message_t *message = channel != NULL ? message_create() : NULL;
    if (message == NULL) {
        lost_message |= channel != NULL;
        return false;
    }
    *message = *arrived;
    *channel->inbox_end = message;
    channel->inbox_end = &message->next;
    channel->arrivals++;
    return true;
}

/* Headers arrive unaligned. */
static bool read_header(void *to, size_t bytes, const void *header, size_t header_bytes)
{
    lost_message |= header_bytes != bytes;
    memcpy(to, header, LESSER(bytes, header_bytes));
    return header_bytes == bytes;
}

static ucs_status_t on_offer(void *unused, const void *header, size_t header_bytes, void *payload,
                             size_t bytes, const ucp_am_recv_param_t *param)
{
    (void)unused;
    const bool rendezvous = param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV;
    message_t message = {
        .bytes = bytes, .carriage = rendezvous ? CARRIES_HANDLE : CARRIES_DATA, .payload = payload};
    return read_header(&message.header, sizeof message.header, header, header_bytes) &&
                   post(&message)
               ? UCS_INPROGRESS
               : UCS_OK;
}

static ucs_status_t on_spot(void *unused, const void *header, size_t header_bytes, void *payload,
                            size_t bytes, const ucp_am_recv_param_t *param)
{
    (void)unused, (void)payload, (void)bytes, (void)param;
    spot_notice_t notice;
    if (!read_header(&notice, sizeof notice, header, LESSER(header_bytes, sizeof notice))) {
        return UCS_OK;
    }
    message_t message = {NULL,         notice.header,       notice.bytes,
                         CARRIES_SPOT, .spot = notice.spot, .token = notice.token};
    const size_t opening_bytes = header_bytes - sizeof notice;
    if (opening_bytes > 0) {
        message.carriage = CARRIES_OPENING;
        message.payload = malloc(opening_bytes);
        if (message.payload == NULL) {
            lost_message = true;
            return UCS_OK;
        }
        memcpy(message.payload, (const char *)header + sizeof notice, opening_bytes);
    }
    if (!post(&message)) {
        free(message.payload);
    }
    return UCS_OK;
}

void transfer_finish(transfer_t *transfer, ucs_status_t status)
{
    transfer->status = status;
    transfer->next = *transfer->finished;
    *transfer->finished = transfer;
}

static ucs_status_t on_answer(void *unused, const void *header, size_t header_bytes, void *payload,
                              size_t bytes, const ucp_am_recv_param_t *param)
{
    (void)unused, (void)payload, (void)bytes, (void)param;
    answer_t answer;
    if (read_header(&answer, sizeof answer, header, header_bytes)) {
        transfer_t *transfer = (transfer_t *)answer.token;
        transfer->asked_again = answer.asks_again;
        transfer_finish(transfer, UCS_OK);
    }
    return UCS_OK;
}

static ucs_status_t on_credit(void *unused, const void *header, size_t header_bytes, void *payload,
                              size_t bytes, const ucp_am_recv_param_t *param)
{
    (void)unused, (void)payload, (void)bytes, (void)param;
    credit_t credit = {0};
    memcpy(&credit, header, LESSER(header_bytes, sizeof credit));
    endpoint_t *endpoint = worker_endpoint(credit.process);
    if (endpoint != NULL) {
        endpoint->unacknowledged -= credit.bytes;
    }
    return UCS_OK;
}

static ucs_status_t on_failure(void *unused, const void *header, size_t header_bytes, void *payload,
                               size_t bytes, const ucp_am_recv_param_t *param)
{
    (void)unused, (void)payload, (void)bytes, (void)param;
    failure_notice_t notice = {0};
    memcpy(&notice, header, LESSER(header_bytes, sizeof notice - 1));
    channel_t *channel = channel_named(notice.channel);
    if (channel != NULL && notice.failure.call < channel->failure.call) {
        channel->failure = notice.failure;
    }
    return UCS_OK;
}

bool offers_start(uint64_t process, int ranks_on_node)
{
    if (worker.handle != NULL) {
        return true;
    }
    if (worker_start(process, ranks_on_node) && worker_set_handler(MESSAGE_OFFER, on_offer) &&
        worker_set_handler(MESSAGE_SPOT, on_spot) &&
        worker_set_handler(MESSAGE_ANSWER, on_answer) &&
        worker_set_handler(MESSAGE_CREDIT, on_credit) &&
        worker_set_handler(MESSAGE_FAILURE, on_failure) && mappings_start() && halves_start()) {
        return true;
    }
    worker_stop();
    return false;
}

void offers_stop(void)
{
    mappings_stop();
    worker_stop();
    while (spare_count > 0) {
        free(message_create());
    }
}

bool offers_progress(bool *busy)
{
    *busy |= worker.handle != NULL && ucp_worker_progress(worker.handle) > 0;
    return !lost_message ||
           FAIL("an offer was lost: out of host memory, or a peer runs another version of gpuring");
}

channel_t *channel_open(int rank, int size)
{
    static uint64_t last_name;
    channel_t *channel = allocate(1, sizeof *channel);
    peer_t *peers = allocate((size_t)size, sizeof *peers);
    if (channel != NULL && peers != NULL) {
        *channel = (channel_t){++last_name,
                               rank,
                               size,
                               peers,
                               .inbox_end = &channel->inbox,
                               .failure.call = UINT64_MAX};
        if (tsearch(channel, &channel_tree, compare_channels) != NULL) {
            return channel;
        }
    }
    free(peers);
    free(channel);
    fault_record("out of host memory for a communicator's state");
    return NULL;
}

void channel_close(channel_t *channel)
{
    if (channel == NULL) {
        return;
    }
    for (message_t *next; channel->inbox != NULL; channel->inbox = next) {
        next = channel->inbox->next;
        message_release(channel->inbox, NULL);
    }
    tdelete(channel, &channel_tree, compare_channels);
    free(channel->peers);
    free(channel);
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

void offer_send(const peer_t *peer, transfer_t *transfer, const void *data, size_t bytes,
                bool on_gpu)
{
    endpoint_t *endpoint = peer->endpoint;
    const bool may_carry =
        !on_gpu && endpoint->unacknowledged + credit_for(endpoint, bytes) <= CREDIT_BYTES;
    const bool is_trial = may_carry && peer->in_node && bytes > SHORT_BYTES &&
                          nearness_favours_copy(&endpoint->nearness, bytes);
    /* On a socket a handshake would queue behind the data of earlier offers, and idle the link. */
    const bool with_data = is_trial || (may_carry && (peer->socket || bytes <= SHORT_BYTES));
    endpoint->unacknowledged += with_data ? credit_for(endpoint, bytes) : 0;

    ucp_request_param_t param = watched_request(transfer, on_gpu);
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    param.flags = with_data ? UCP_AM_SEND_FLAG_EAGER : UCP_AM_SEND_FLAG_RNDV;
    param.cb.send = on_sent;
    const double start = is_trial ? clock_seconds() : 0;
    track(transfer, ucp_am_send_nbx(endpoint->handle, MESSAGE_OFFER, &transfer->header,
                                    sizeof transfer->header, data, bytes, &param));
    if (is_trial) {
        nearness_note_copy(&endpoint->nearness, bytes, clock_seconds() - start);
    }
}

bool offer_send_spot(const peer_t *peer, transfer_t *transfer, spot_t spot, size_t bytes)
{
    const spot_notice_t notice = {transfer->header, spot, bytes, (uintptr_t)transfer};
    return worker_notify(peer->endpoint, MESSAGE_SPOT, &notice, sizeof notice);
}

bool offer_send_opening(const peer_t *peer, transfer_t *transfer, size_t bytes, const void *opening,
                        size_t opening_bytes)
{
    const spot_notice_t notice = {transfer->header, {0}, bytes, (uintptr_t)transfer};
    char both[sizeof notice + MOST_OPENING_BYTES];
    memcpy(both, &notice, sizeof notice);
    memcpy(both + sizeof notice, opening, opening_bytes);
    return worker_notify(peer->endpoint, MESSAGE_SPOT, both, sizeof notice + opening_bytes);
}

static bool answer(message_t *message, endpoint_t *endpoint, bool asks_again)
{
    const answer_t reply = {message->token, asks_again};
    free(message->payload);
    message_destroy(message);
    return endpoint == NULL || worker_notify(endpoint, MESSAGE_ANSWER, &reply, sizeof reply);
}

bool message_ask_again(message_t *message, endpoint_t *endpoint)
{
    return answer(message, endpoint, true);
}

void message_fetch(message_t *message, transfer_t *transfer, void *destination, bool on_gpu)
{
    ucp_request_param_t param = watched_request(transfer, on_gpu);
    param.cb.recv_am = on_fetched;
    track(transfer, ucp_am_recv_data_nbx(worker.handle, message->payload, destination,
                                         message->bytes, &param));
    message_destroy(message);
}

static bool return_credit(endpoint_t *endpoint)
{
    const credit_t credit = {worker.process, endpoint->consumed};
    endpoint->consumed = 0;
    return worker_notify(endpoint, MESSAGE_CREDIT, &credit, sizeof credit);
}

void channel_fail(channel_t *channel, uint64_t call, const char *cause)
{
    if (call < channel->failure.call) {
        channel->failure = (failure_t){.call = call, .rank = channel->rank};
        snprintf(channel->failure.cause, sizeof channel->failure.cause, "%s", cause);
    }
    for (const peer_t *peer = channel->peers; peer < channel->peers + channel->size; peer++) {
        const failure_notice_t notice = {peer->channel, channel->failure};
        if (peer->endpoint != NULL) {
            /* If this fails too, there is no other way to tell that peer. */
            (void)worker_notify(peer->endpoint, MESSAGE_FAILURE, &notice, sizeof notice);
        }
    }
}

bool channel_check(const channel_t *channel, uint64_t call, uint32_t round)
{
    /* A persistent call's number does not tell when it was started. */
    const failure_t *failure = &channel->failure;
    return (round > 0 ? failure->call == UINT64_MAX : call < failure->call) ||
           FAIL("rank %d failed: %s", failure->rank, failure->cause);
}

bool message_release(message_t *message, endpoint_t *endpoint)
{
    if (message->carriage == CARRIES_SPOT || message->carriage == CARRIES_OPENING) {
        return answer(message, endpoint, false);
    }
    const bool took_credit = message->carriage == CARRIES_DATA;
    const size_t bytes = message->bytes;
    ucp_am_data_release(worker.handle, message->payload);
    message_destroy(message);
    if (endpoint == NULL) {
        return true;
    }
    endpoint->consumed += took_credit ? credit_for(endpoint, bytes) : 0;
    return endpoint->consumed < CREDIT_BATCH_BYTES || return_credit(endpoint);
}
