/*
 * The process's UCP worker and its endpoints, which all communicators share. Neither the
 * transport nor the engine is thread-safe by itself: their callers hold one lock.
 */
#ifndef GPURING_TRANSPORT_WORKER_H
#define GPURING_TRANSPORT_WORKER_H

#include <stdatomic.h>

#include "cuda/gpu.h"
#include "node/link.h"
#include "support/array.h"
#include "transport/message.h"
#include "transport/ucx.h"

typedef enum {
    ADDRESS_IN_NODE,
    ADDRESS_NETWORK,
    ADDRESS_KINDS
} address_kind_t;

/* The active messages. */
typedef enum {
    AM_OFFER,
    AM_CREDIT,
    AM_PROBE,
    AM_DISCONNECT,
    AM_COUNT
} am_id_t;

typedef struct worker worker_t;
typedef struct disconnect disconnect_t;

typedef enum {
    MAPPING_UNPROVEN, /* its owner has yet to say whether a store has come through it */
    MAPPING_PROVEN,
    MAPPING_REFUSED, /* by the driver */
    MAPPING_LOSES_STORES,
    MAPPING_ENDED, /* with the pool's context, or with the job */
} mapping_state_t;

/* A pool, and the context that writes to it. One of them is the peer's, and one this process's. */
typedef struct {
    uint64_t writer, pool; /* the ids of the writer's resources, and of the pool */
    uint64_t owner;        /* the id of the pool's resources */
    mapping_state_t state;
    gpu_t *gpu;    /* the writer's context, for an import */
    char *address; /* of an import there; NULL unless it is open */
} mapping_t;

typedef ARRAY(mapping_t) mappings_t;

typedef struct endpoint {
    worker_t *worker;
    uint64_t process;
    ucp_ep_h handle; /* NULL unless it is connected */
    ucs_status_t status;
    int teams;             /* that have met the peer */
    bool is_unreachable;   /* UCX has failed to connect it, or to carry a probe */
    bool has_been_heard;   /* its probe has come */
    size_t unacknowledged; /* bytes that we sent unasked, and the peer may still hold */
    size_t consumed;       /* bytes of the peer's that we are done with, and have yet to tell it */
    uint64_t offers_sent, offers_received; /* through UCX */
    node_link_t *node_link;                /* NULL unless this process has made its half */
    mappings_t imports, exports;           /* the peer's pools here, and ours there */
    bool in_node;
    bool may_map_pools;      /* it has been told of one of this process's */
    bool has_proven_mapping; /* in either direction */
    bool loses_stores;
    const char *why_unmappable; /* a mapping has failed, in either direction; or NULL */
    SLIST_ENTRY(endpoint) link;
} endpoint_t;

/* Until it has a handle it has no UCX, which may not even be loaded. */
struct worker {
    ucp_context_h context;
    ucp_worker_h handle;
    uint64_t process; /* this process's name among its peers */
    ucp_address_t *address[ADDRESS_KINDS];
    size_t address_bytes[ADDRESS_KINDS];
    int nics;
    bool sockets;          /* there is no RDMA network */
    uint64_t rdma_domains; /* see nics_t */
    gpu_t *sole_gpu;       /* the only one whose memory a UCX before 1.19 is given */
    int gpu_transfers;     /* that UCX is working on */

    void *endpoints, *teams; /* search trees, by process and by id */
    SLIST_HEAD(, endpoint) all_endpoints;
    uint64_t last_id; /* of a team or a task; none is used twice */
    cells_t cells;
    message_queue_t unwanted;  /* to release once UCX's callback has returned */
    LIST_HEAD(, lease) leases; /* of failed calls */
    disconnect_t *disconnect;
    int endpoints_closing;
    bool has_had_offers; /* sent or received, so that UCX may owe a peer something */
    bool has_broken_endpoints;
    bool has_idle_other_jobs;        /* see worker_drop_other_jobs */
    bool has_lost_message;           /* so that a call might wait in vain */
    atomic_bool has_useless_imports; /* see mappings_close_useless */
    int abandoned_transfers;         /* transfers of failed calls, which may never end */
};

/* This process's place in its job. */
typedef struct {
    int ranks, ranks_on_node;
} job_t;

/* The upper half of a process's name is its job's. */
static inline bool are_of_one_job(uint64_t process, uint64_t other)
{
    return process >> 32 == other >> 32;
}

void worker_init(worker_t *worker, uint64_t process);

/* UCX must have been loaded. After a failure, call the next function. */
bool worker_start(worker_t *worker, const job_t *job);

/* Leaves it as it was before it had UCX. No endpoint may be connected. */
void worker_drop_ucx(worker_t *worker);

/* Closes the endpoints, waiting a few seconds at most. No peer may be in a call any more. */
void worker_stop(worker_t *worker);

/* Lets UCX work. Sets `busy` if it did any. */
bool worker_progress(worker_t *worker, bool *busy);

/* For a team. The endpoint may not be connected yet. NULL on failure. */
endpoint_t *endpoint_acquire(worker_t *worker, uint64_t process, bool in_node);
void endpoint_release(endpoint_t *endpoint);

/* A peer in the node polls UCX only if it has to, so it must be told of each offer. */
void endpoint_count_offer(endpoint_t *endpoint);

/* False if UCX cannot reach the peer, which it is asked only once. */
bool endpoint_connect(endpoint_t *endpoint, const void *address);

/*
 * Closes the connections to processes of other jobs that share no team with this one any more, and
 * unmaps their pools. That may wait for the GPU, so no call may be running.
 */
void worker_drop_other_jobs(worker_t *worker);

#define FOR_EACH_ENDPOINT(endpoint, worker)                                                   \
    for (endpoint_t * (endpoint) = SLIST_FIRST(&(worker)->all_endpoints); (endpoint) != NULL; \
         (endpoint) = SLIST_NEXT(endpoint, link))

/* NULL if no team has met that process. */
endpoint_t *worker_endpoint(const worker_t *worker, uint64_t process);

bool worker_subscribe(worker_t *worker, am_id_t id, ucp_am_recv_callback_t callback,
                      void *argument);

/* A control message is all header, and its sender waits for nothing. */
bool control_send(endpoint_t *endpoint, am_id_t id, const void *control, size_t bytes);

/* For a transfer with a callback, which the caller adds. */
static inline ucp_request_param_t watched_request(void *user_data, bool on_gpu)
{
    return (ucp_request_param_t){
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                        UCP_OP_ATTR_FIELD_MEMORY_TYPE,
        .user_data = user_data,
        .memory_type = on_gpu ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST};
}

bool worker_register(worker_t *worker, void *address, size_t bytes, ucp_mem_h *memory);

bool worker_supports_cuda(const worker_t *worker);

#endif
