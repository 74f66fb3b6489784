/* A send or a fetch that UCX or a relay is working on. */
#ifndef GPURING_TRANSPORT_TRANSFER_H
#define GPURING_TRANSPORT_TRANSFER_H

#include "transport/worker.h"

/* Memory that UCX reads or writes. */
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
    ucs_status_t status;
    bool counts_for_gpu; /* among the worker's `gpu_transfers` */

    /* For halves.h. */
    uint64_t id; /* by which the other end names it; 0 for none */
    LIST_ENTRY(transfer) with_id;
    ucp_mem_h opened;
    message_t *opening; /* the reader answers it at the end */
    int parts;          /* that it waits for: the reader for two halves, the sender for an answer */
    bool asked_again;

    /* For a relay. */
    TAILQ_ENTRY(transfer) in_relay;
    int rank;
    uint64_t ticket;
} transfer_t;

struct transfers {
    TAILQ_HEAD(, transfer) under_way, finished;
};

void transfers_init(transfers_t *transfers);

/* It counts as under way. NULL on failure. */
transfer_t *transfer_create(transfers_t *owner, endpoint_t *endpoint);

void transfer_finish(transfer_t *transfer, ucs_status_t status);

/* NULL if none has finished. The caller destroys it. */
transfer_t *transfers_take_finished(transfers_t *transfers);
bool transfer_destroy(transfer_t *transfer);

/* UCX cannot cancel a transfer. Those that are under way become orphans, and hold the lease. */
void transfers_disown(transfers_t *transfers, struct lease *lease);

/* For a UCX call on the transfer's region. The caller adds the callback. */
ucp_request_param_t transfer_request(transfer_t *transfer);

#endif
