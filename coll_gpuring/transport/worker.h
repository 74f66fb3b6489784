/*
 * The process's UCP worker and its endpoints, which all communicators share. Neither the
 * transport nor the engine is thread-safe by itself: their callers hold one lock.
 */
#ifndef GPURING_TRANSPORT_WORKER_H
#define GPURING_TRANSPORT_WORKER_H

#include <stdbool.h>
#include <stdint.h>
#include <ucp/api/ucp.h>

#include "algorithms/plan/pipelining.h"

typedef enum {
    ADDRESS_IN_NODE,
    ADDRESS_NETWORK,
    ADDRESS_KINDS
} address_kind_t;

enum {
    SHARED_SEGMENT_BYTES = SHORT_MESSAGE_BYTES + 256, /* with room for the headers */
    SHARED_SEGMENTS = 64,                             /* that a reader's queue goes round */
};

/* The active messages. */
typedef enum {
    AM_OFFER,
    AM_ARRIVAL,
    AM_SIGNAL,
    AM_CREDIT,
    AM_FAILURE,
    AM_VERDICT,
    AM_WARM_UP,
    AM_OPENING,
    AM_ANSWER,
    AM_PUT_REQUEST,
    AM_PUT_DONE,
} am_id_t;

typedef struct {
    ucp_context_h context;
    ucp_worker_h handle; /* NULL until it is started */
    uint64_t process;    /* this process's name among its peers */
    ucp_address_t *address[ADDRESS_KINDS];
    size_t address_bytes[ADDRESS_KINDS];
    int nics;
    bool sockets;       /* there is no RDMA network */
    bool wide_segments; /* of its TCP transport */
    bool has_orphans;   /* transfers of a failed call, which may never end */
} worker_t;

typedef struct {
    uint64_t process;
    ucp_ep_h handle;
    bool in_node;
    ucs_status_t failure;
    size_t unacknowledged; /* bytes that we sent unasked, and the peer may still hold */
    size_t consumed;       /* bytes of the peer's that we are done with, and have yet to tell it */
    bool is_warm;          /* the pages of its shared segments have been touched */
    bool unmappable;       /* one of the two cannot map the other's device memory */
} endpoint_t;

extern worker_t worker;

bool worker_start(uint64_t process, int ranks_on_node);

/* Closes the endpoints, waiting a few seconds at most for peers. */
void worker_stop(void);

/* Connects on first use. NULL on failure. */
endpoint_t *worker_connect(uint64_t process, const void *address, bool in_node);

/* NULL if not connected. */
endpoint_t *worker_endpoint(uint64_t process);

bool worker_on_message(am_id_t id, ucp_am_recv_callback_t callback, void *argument);

/* A notice is a message that is all header, and whose sender waits for nothing. It lies unaligned.
 */
typedef void notice_handler_fn(const void *notice, size_t bytes);
bool worker_on_notice(am_id_t id, notice_handler_fn *handler);
bool worker_notify(endpoint_t *endpoint, am_id_t id, const void *notice, size_t bytes);

/* For a transfer with a callback, which the caller adds. */
static inline ucp_request_param_t watched_request(void *user_data, bool on_gpu)
{
    return (ucp_request_param_t){
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                        UCP_OP_ATTR_FIELD_MEMORY_TYPE,
        .user_data = user_data,
        .memory_type = on_gpu ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST};
}

bool worker_register(void *address, size_t bytes, ucp_mem_h *memory);

/* Whether any endpoint has ever failed. */
bool worker_has_failures(void);

/* From 1.21 on, puts inside a node take one copy. */
bool worker_is_recent(void);

bool worker_supports_cuda(void);

/* UCX takes device memory for host memory if its hooks into CUDA could not be loaded. */
bool worker_recognises_cuda(void *device_memory, size_t bytes);

/* False, with the function and the cause as the error, unless the status is UCS_OK. */
bool ucx_check(ucs_status_t status, const char *function);

#define UCX(function, ...) ucx_check(function(__VA_ARGS__), #function)

#endif
