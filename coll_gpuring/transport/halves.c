#include "transport/halves.h"

#include <assert.h>

#include "support/error.h"

enum {
    LEAST_BYTES = 64 << 10,
    /* To reduce the half that was put, the reader must draw it out of the sender's cache. */
    LEAST_REDUCED_BYTES = 256 << 10,
};

/* Memory that the other end may access. Only as much of the key travels as there is. */
typedef struct {
    uint64_t source;       /* in a request to put, the sender's transfer */
    offer_header_t header; /* in an offer */
    uint64_t transfer;     /* of the memory's owner */
    uint64_t address, bytes;
    char key[1024];
} opening_t;
_Static_assert(sizeof(opening_t) <= MOST_CONTROL_BYTES, "it is a control message");

/* Tells the sender that the reader is done, or the reader that the second half is in place. */
typedef struct {
    uint64_t transfer; /* the addressee's */
    int32_t status, asks_again;
} reply_t;

/* A get or put under way. */
typedef struct {
    ucp_rkey_h key;
    endpoint_t *endpoint;
    uint64_t transfer; /* the reader's */
} access_t;

static size_t first_half(size_t bytes)
{
    return round_up(bytes / 2, PAGE_BYTES);
}

bool halves_pay(const peer_t *peer, size_t bytes, bool is_reduced)
{
    const size_t least = is_reduced ? LEAST_REDUCED_BYTES : LEAST_BYTES;
    return peer->in_node && bytes >= least && ucx_is_recent();
}

/* NULL if it has been destroyed, as it may be after an error. */
static transfer_t *transfer_with_id(const worker_t *worker, uint64_t id)
{
    transfer_t *transfer = LIST_FIRST(&worker->transfers);
    while (transfer != NULL && transfer->id != id) {
        transfer = LIST_NEXT(transfer, with_id);
    }
    return transfer;
}

/* Opens the transfer's region, from this offset on, to the other end. */
static bool send_opening(transfer_t *transfer, am_id_t kind, size_t offset, uint64_t source)
{
    worker_t *worker = transfer->endpoint->worker;
    transfer->id = ++worker->last_id;
    LIST_INSERT_HEAD(&worker->transfers, transfer, with_id);
    char *address = transfer->region.address + offset;
    opening_t opening = {source, transfer->header, transfer->id, (uintptr_t)address,
                         .bytes = transfer->region.bytes - offset};
    void *key;
    size_t key_bytes;
    if (!worker_register(worker, address, opening.bytes, &transfer->opened) ||
        !UCX(ucp_rkey_pack, worker->context, transfer->opened, &key, &key_bytes)) {
        return false;
    }
    memcpy(opening.key, key, MIN(key_bytes, sizeof opening.key));
    ucp_rkey_buffer_release(key);
    return (key_bytes <= sizeof opening.key || FAIL("UCX made a key of %zu bytes", key_bytes)) &&
           control_send(transfer->endpoint, kind, &opening, offsetof(opening_t, key) + key_bytes);
}

bool halves_offer(transfer_t *transfer)
{
    endpoint_count_offer(transfer->endpoint);
    transfer->parts = 1;
    if (send_opening(transfer, AM_OPENING, 0, 0)) {
        return true;
    }
    transfer_finish(transfer, UCS_ERR_CANCELED);
    return false;
}

static void on_opening(worker_t *worker, const void *control)
{
    opening_t *opening = malloc(sizeof *opening);
    if (opening == NULL) {
        worker->has_lost_message = true;
        return;
    }
    memcpy(opening, control, sizeof *opening);
    team_receive(&(message_t){worker, MESSAGE_HALVES, opening->header.envelope,
                              .offer = opening->header.offer, opening->bytes, opening});
}

bool halves_answer(message_t *message, bool asks_again)
{
    const reply_t reply = {((const opening_t *)message->payload)->transfer, UCS_OK, asks_again};
    endpoint_t *sender = message_sender(message);
    free(message->payload);
    free(message);
    return sender == NULL || control_send(sender, AM_REPLY, &reply, sizeof reply);
}

bool halves_close(transfer_t *transfer)
{
    if (transfer->id != 0) {
        LIST_REMOVE(transfer, with_id);
    }
    ucp_context_h context = transfer->endpoint->worker->context;
    const bool answered = transfer->opening == NULL || halves_answer(transfer->opening, false);
    return (transfer->opened == NULL || UCX(ucp_mem_unmap, context, transfer->opened)) && answered;
}

static void finish_part(transfer_t *transfer, ucs_status_t status)
{
    assert(transfer->parts > 0);
    transfer->status = transfer->status != UCS_OK ? transfer->status : status;
    if (--transfer->parts == 0) {
        transfer_finish(transfer, transfer->status);
    }
}

static void on_reply(worker_t *worker, const void *control)
{
    const reply_t *reply = control;
    transfer_t *transfer = transfer_with_id(worker, reply->transfer);
    if (transfer != NULL) {
        transfer->asked_again = reply->asks_again;
        finish_part(transfer, (ucs_status_t)reply->status);
    }
}

static void end_access(void *request, access_t *access)
{
    if (access->key != NULL) {
        ucp_rkey_destroy(access->key);
    }
    free(access);
    if (request != NULL) {
        ucp_request_free(request);
    }
}

static void on_got(void *request, ucs_status_t status, void *argument)
{
    access_t *access = argument;
    on_reply(access->endpoint->worker, &(reply_t){access->transfer, status, false});
    end_access(request, access);
}

static void on_put(void *request, ucs_status_t status, void *argument)
{
    access_t *access = argument;
    const reply_t reply = {access->transfer, status, false};
    /* If this fails, so has the endpoint, which reports itself. */
    (void)control_send(access->endpoint, AM_REPLY, &reply, sizeof reply);
    end_access(request, access);
}

static ucp_request_param_t calling(ucp_send_nbx_callback_t callback, access_t *access)
{
    ucp_request_param_t param = watched_request(access, false);
    param.cb.send = callback;
    return param;
}

static ucs_status_ptr_t put(access_t *access, const region_t *source, const opening_t *target)
{
    ucp_ep_h handle = access->endpoint->handle;
    const ucs_status_t status = ucp_ep_rkey_unpack(handle, target->key, &access->key);
    if (status != UCS_OK) {
        return UCS_STATUS_PTR(status);
    }
    const ucp_request_param_t unwatched = {.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                           .memory_type = UCS_MEMORY_TYPE_HOST};
    ucs_status_ptr_t request = ucp_put_nbx(handle, source->address + first_half(source->bytes),
                                           target->bytes, target->address, access->key, &unwatched);
    if (UCS_PTR_IS_PTR(request)) {
        ucp_request_free(request);
    }
    const ucp_request_param_t param = calling(on_put, access);
    return UCS_PTR_IS_ERR(request) ? request : ucp_ep_flush_nbx(handle, &param);
}

static void on_put_request(worker_t *worker, const void *control)
{
    const opening_t *target = control;
    const transfer_t *transfer = transfer_with_id(worker, target->source);
    assert(transfer != NULL); /* it lasts until the reader answers, also after an error */
    access_t *access = malloc(sizeof *access);
    if (access == NULL) {
        worker->has_lost_message = true;
        return;
    }
    *access = (access_t){NULL, transfer->endpoint, target->transfer};
    ucs_status_ptr_t request = put(access, &transfer->region, target);
    if (!UCS_PTR_IS_PTR(request)) {
        on_put(NULL, UCS_PTR_STATUS(request), access);
    }
}

static void get(access_t *access, const opening_t *source, char *destination, size_t bytes)
{
    ucp_ep_h handle = access->endpoint->handle;
    const ucp_request_param_t param = calling(on_got, access);
    const ucs_status_t status = ucp_ep_rkey_unpack(handle, source->key, &access->key);
    ucs_status_ptr_t request = status == UCS_OK ? ucp_get_nbx(handle, destination, bytes,
                                                              source->address, access->key, &param)
                                                : UCS_STATUS_PTR(status);
    if (!UCS_PTR_IS_PTR(request)) {
        on_got(NULL, UCS_PTR_STATUS(request), access);
    }
}

bool halves_fetch(message_t *message, transfer_t *transfer)
{
    const opening_t *source = message->payload;
    const size_t own = first_half(message->bytes);
    transfer->opening = message;
    transfer->parts = 2;
    access_t *access = allocate(1, sizeof *access);
    if (access == NULL || !send_opening(transfer, AM_PUT_REQUEST, own, source->transfer)) {
        free(access);
        transfer_finish(transfer, UCS_ERR_CANCELED);
        return false;
    }
    *access = (access_t){NULL, transfer->endpoint, transfer->id};
    get(access, source, transfer->region.address, own);
    return true;
}

bool halves_start(worker_t *worker)
{
    return worker_on_control(worker, AM_OPENING, on_opening) &&
           worker_on_control(worker, AM_PUT_REQUEST, on_put_request) &&
           worker_on_control(worker, AM_REPLY, on_reply);
}
