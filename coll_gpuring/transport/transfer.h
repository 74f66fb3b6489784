/* A send or a fetch that one of the carriers is working on. */
#ifndef GPURING_TRANSPORT_TRANSFER_H
#define GPURING_TRANSPORT_TRANSFER_H

#include "transport/worker.h"

/* Memory that a carrier reads or writes. */
typedef struct {
    char *address;
    size_t bytes;
    bool on_gpu;
    bool is_ours;           /* and not the application's, or a staging buffer */
    ucp_mem_h registration; /* of the pool that it lies in, or NULL */
} region_t;

typedef struct {
    envelope_t envelope;
    offer_t offer;
} offer_header_t;

typedef struct transfers transfers_t;

typedef struct transfer {
    TAILQ_ENTRY(transfer) link;
    transfers_t *owner;  /* NULL once its call has failed */
    struct lease *lease; /* from then on, of the memory that it uses */
    endpoint_t *endpoint;
    bool is_send;
    int edge; /* in the owner's plan */
    offer_header_t header;
    region_t region;
    char *buffer; /* see transfer_take_buffer */
    ucs_status_t status;
    bool counts_for_gpu; /* among the worker's `gpu_transfers` */

    /* For the other carriers than UCX. */
    TAILQ_ENTRY(transfer) in_queue;
    int rank;
    int tag; /* of relayed data that does not travel with its offer */
} transfer_t;

typedef TAILQ_HEAD(transfer_queue, transfer) transfer_queue_t;

struct transfers {
    transfer_queue_t under_way, finished;
};

void transfers_init(transfers_t *transfers);

/* The new transfer counts as under way. NULL on failure. */
transfer_t *transfer_create(transfers_t *owner, endpoint_t *endpoint);

void transfer_finish(transfer_t *transfer, ucs_status_t status);

/* NULL if none has finished. The caller destroys it. */
transfer_t *transfers_take_finished(transfers_t *transfers);
void transfer_destroy(transfer_t *transfer);

/* Makes a fetch end in host memory of its own, instead of in its region. */
bool transfer_take_buffer(transfer_t *transfer);

/* Once that has finished: a message that has the data. NULL on failure. */
message_t *transfer_give_buffer(transfer_t *transfer);

/* UCX cannot cancel a transfer. Those that are under way are abandoned, and hold the lease. */
void transfers_abandon(transfers_t *transfers, struct lease *lease);

/* For a UCX call on the transfer's region. The caller adds the callback. */
ucp_request_param_t transfer_request(transfer_t *transfer);

#endif
