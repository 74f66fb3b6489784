/*
 * The process's UCP worker and its endpoints, which all communicators share. The engine is not
 * thread-safe by itself: callers of this file, offers.h and execution.h hold one lock.
 */
#ifndef GPURING_ENGINE_WORKER_H
#define GPURING_ENGINE_WORKER_H

#include <stdbool.h>
#include <stdint.h>
#include <ucp/api/ucp.h>

#include "engine/nearness.h"

typedef enum {
    ADDRESS_IN_NODE,
    ADDRESS_NETWORK,
    ADDRESS_KINDS
} address_kind_t;

enum {
    SHARED_SEGMENT_BYTES = (32 << 10) + 256 /* with room for the headers */
};

/* The active messages of offers.h, mapping.h and halves.h. */
typedef enum {
    MESSAGE_OFFER,
    MESSAGE_SPOT,
    MESSAGE_ANSWER,
    MESSAGE_CREDIT,
    MESSAGE_FAILURE,
    MESSAGE_POOL,
    MESSAGE_UNMAPPABLE,
    MESSAGE_PUT_REQUEST,
    MESSAGE_PUT_DONE,
} message_id_t;

typedef struct {
    ucp_context_h context;
    ucp_worker_h handle; /* NULL until it is started */
    uint64_t process;    /* this process's name among its peers */
    ucp_address_t *address[ADDRESS_KINDS];
    size_t address_bytes[ADDRESS_KINDS];
    int nics;
    bool sockets;     /* there is no RDMA network */
    bool has_orphans; /* transfers of a failed call, which may never end */
} worker_t;

typedef struct {
    uint64_t process;
    ucp_ep_h handle;
    bool in_node;
    ucs_status_t failure;
    size_t unacknowledged; /* bytes that we sent unasked, and the peer may still hold */
    size_t consumed;       /* bytes of the peer's that we are done with, and have yet to tell it */
    nearness_t nearness;

    uint64_t pools_shown; /* a bit for each of ours */
    bool unmappable;      /* one of the two cannot map the other's device memory */
} endpoint_t;

extern worker_t worker;

bool worker_start(uint64_t process, int ranks_on_node);

/* Closes the endpoints, waiting a few seconds at most for peers. */
void worker_stop(void);

/* Connects on first use. NULL on failure. */
endpoint_t *worker_connect(uint64_t process, const void *address, bool in_node);

/* NULL if not connected. */
endpoint_t *worker_endpoint(uint64_t process);

bool worker_set_handler(message_id_t id, ucp_am_recv_callback_t callback);

/* Sends a message that is all header, and that nobody waits for. */
bool worker_notify(endpoint_t *endpoint, message_id_t id, const void *notice, size_t bytes);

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

/* From 1.21 on, ucp_rkey_ptr maps device memory, and puts inside a node take one copy. */
bool worker_is_recent(void);

bool worker_supports_cuda(void);

/* UCX takes device memory for host memory if its hooks into CUDA could not be loaded. */
bool worker_recognises_cuda(void *device_memory, size_t bytes);

/* False, with the function and the cause as the fault, unless the status is UCS_OK. */
bool ucx_check(ucs_status_t status, const char *function);

#define UCX(function, ...) ucx_check(function(__VA_ARGS__), #function)

#endif
