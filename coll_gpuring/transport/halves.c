#include "transport/halves.h"

#include "support/array.h"
#include "support/error.h"

enum {
    LEAST_BYTES = 64 << 10,
    /* To reduce the half that was put, the reader must draw it out of the sender's cache. */
    LEAST_REDUCED_BYTES = 256 << 10,
};

/* Memory that the other end may access. Only as much of the key travels as there is. */
typedef struct {
    uint64_t process, address, bytes;
    uint64_t token; /* its owner's transfer */
    /* In a request to put: the sender's transfer, and the bytes that the reader gets itself. */
    uint64_t source, skipped;
    char key[MOST_OPENING_BYTES - 6 * sizeof(uint64_t)];
} opening_t;

typedef struct {
    uint64_t token;
    int64_t status;
} put_notice_t;

/* A get or put under way. */
typedef struct {
    ucp_rkey_h key;
    endpoint_t *endpoint;
    uint64_t token; /* the reader's transfer */
} access_t;

static size_t first_half(size_t bytes)
{
    return round_up(bytes / 2, PAGE_BYTES);
}

bool halves_pay(const peer_t *peer, size_t bytes, bool is_reduced)
{
    const size_t least = is_reduced ? LEAST_REDUCED_BYTES : LEAST_BYTES;
    return peer->in_node && bytes >= least && worker_is_recent();
}

/* Returns its length in `length`. */
static bool open_memory(transfer_t *transfer, const void *address, size_t bytes, opening_t *opening,
                        size_t *length)
{
    void *key;
    size_t key_bytes;
    if (!worker_register((void *)address, bytes, &transfer->opened) ||
        !UCX(ucp_rkey_pack, worker.context, transfer->opened, &key, &key_bytes)) {
        return false;
    }
    opening->process = worker.process;
    opening->address = (uintptr_t)address;
    opening->bytes = bytes;
    opening->token = (uintptr_t)transfer;
    memcpy(opening->key, key, MIN(key_bytes, sizeof opening->key));
    ucp_rkey_buffer_release(key);
    *length = offsetof(opening_t, key) + key_bytes;
    return key_bytes <= sizeof opening->key || FAIL("UCX made a key of %zu bytes", key_bytes);
}

bool halves_close(transfer_t *transfer, endpoint_t *endpoint)
{
    const bool answered = transfer->opening == NULL || message_release(transfer->opening, endpoint);
    return (transfer->opened == NULL || UCX(ucp_mem_unmap, worker.context, transfer->opened)) &&
           answered;
}

bool halves_offer(const peer_t *peer, transfer_t *transfer)
{
    opening_t opening;
    opening.source = opening.skipped = 0;
    size_t length;
    if (open_memory(transfer, transfer->region.address, transfer->region.bytes, &opening,
                    &length) &&
        offer_send_opening(peer, transfer, &opening, length)) {
        return true;
    }
    transfer_finish(transfer, UCS_ERR_CANCELED);
    return false;
}

static void finish_half(transfer_t *transfer, ucs_status_t status)
{
    transfer->status = transfer->status != UCS_OK ? transfer->status : status;
    if (--transfer->halves == 0) {
        transfer_finish(transfer, transfer->status);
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

static void on_got(void *request, ucs_status_t status, void *access)
{
    finish_half((transfer_t *)((access_t *)access)->token, status);
    end_access(request, access);
}

static void tell_reader(endpoint_t *endpoint, uint64_t token, ucs_status_t status)
{
    const put_notice_t notice = {token, status};
    /* If this fails, so has the endpoint, which reports itself. */
    (void)worker_notify(endpoint, AM_PUT_DONE, &notice, sizeof notice);
}

static void on_flushed(void *request, ucs_status_t status, void *access)
{
    tell_reader(((access_t *)access)->endpoint, ((access_t *)access)->token, status);
    end_access(request, access);
}

static ucp_request_param_t calling(ucp_send_nbx_callback_t callback, access_t *access)
{
    ucp_request_param_t param = watched_request(access, false);
    param.cb.send = callback;
    return param;
}

static ucs_status_ptr_t put(access_t *access, const opening_t *target)
{
    const transfer_t *transfer = (const transfer_t *)target->source;
    ucp_ep_h handle = access->endpoint->handle;
    const ucs_status_t status = transfer->owner == NULL
                                    ? UCS_ERR_CANCELED
                                    : ucp_ep_rkey_unpack(handle, target->key, &access->key);
    if (status != UCS_OK) {
        return UCS_STATUS_PTR(status);
    }
    const ucp_request_param_t unwatched = {.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                           .memory_type = UCS_MEMORY_TYPE_HOST};
    ucs_status_ptr_t request = ucp_put_nbx(handle, transfer->region.address + target->skipped,
                                           target->bytes, target->address, access->key, &unwatched);
    if (UCS_PTR_IS_PTR(request)) {
        ucp_request_free(request);
    }
    const ucp_request_param_t param = calling(on_flushed, access);
    return UCS_PTR_IS_ERR(request) ? request : ucp_ep_flush_nbx(handle, &param);
}

static void on_put_request(const void *header, size_t header_bytes)
{
    opening_t target;
    memcpy(&target, header, MIN(header_bytes, sizeof target));
    endpoint_t *endpoint = worker_endpoint(target.process);
    access_t *access = malloc(sizeof *access);
    if (access == NULL) {
        tell_reader(endpoint, target.token, UCS_ERR_NO_MEMORY);
        return;
    }
    *access = (access_t){NULL, endpoint, target.token};
    ucs_status_ptr_t request = put(access, &target);
    if (!UCS_PTR_IS_PTR(request)) {
        on_flushed(NULL, UCS_PTR_STATUS(request), access);
    }
}

static void on_put_done(const void *header, size_t header_bytes)
{
    put_notice_t notice;
    memcpy(&notice, header, MIN(header_bytes, sizeof notice));
    finish_half((transfer_t *)notice.token, (ucs_status_t)notice.status);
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

bool halves_fetch(message_t *message, endpoint_t *endpoint, transfer_t *transfer)
{
    const opening_t *source = message->payload;
    char *destination = transfer->region.address;
    const size_t own = first_half(message->bytes);
    opening_t target;
    target.source = source->token;
    target.skipped = own;
    size_t length;
    transfer->opening = message;
    access_t *access = allocate(1, sizeof *access);
    if (access == NULL ||
        !open_memory(transfer, destination + own, message->bytes - own, &target, &length) ||
        !worker_notify(endpoint, AM_PUT_REQUEST, &target, length)) {
        free(access);
        transfer_finish(transfer, UCS_ERR_CANCELED);
        return false;
    }
    transfer->halves = 2;
    *access = (access_t){NULL, endpoint, (uintptr_t)transfer};
    get(access, source, destination, own);
    return true;
}

bool halves_start(void)
{
    return worker_on_notice(AM_PUT_REQUEST, on_put_request) &&
           worker_on_notice(AM_PUT_DONE, on_put_done);
}
