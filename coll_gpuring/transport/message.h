/* The messages of a call. An offer carries a part of a span, or the means to fetch it. */
#ifndef GPURING_TRANSPORT_MESSAGE_H
#define GPURING_TRANSPORT_MESSAGE_H

#include <sys/queue.h>

#include "node/cells.h"
#include "transport/envelope.h"

typedef struct {
    uint64_t tile;
    uint64_t span_bytes;
    uint64_t offset; /* of this part */
    int64_t serial;  /* of its edge, among those between the two ranks */
} offer_t;

typedef enum {
    CARRIER_UNKNOWN,
    CARRIER_SHARED, /* cells in the node's shared memory */
    CARRIER_RELAY,  /* Open MPI's point-to-point layer */
    CARRIER_UCX,
} carrier_t;

/* Where an offer's data is. */
typedef enum {
    DATA_AT_SENDER,  /* the reader must fetch it */
    DATA_IN_CARRIER, /* in UCX's memory, or in a cell */
    DATA_IN_BUFFER,
} data_place_t;

/* One that has been received. */
typedef struct message {
    struct worker *worker;
    carrier_t carrier;
    data_place_t place;
    envelope_t envelope;
    offer_t offer;
    size_t bytes;  /* of its part */
    void *payload; /* its data, which may be unaligned, or UCX's handle for fetching it */
    union {
        struct {
            char *memory;
            size_t bytes;
        } buffer;
        struct {
            cell_queue_t *queue;
            const posting_t *posting;
            uint64_t number;
        } cell;
        struct {
            struct relay_queue *queue;
            int tag; /* of its data */
        } relayed;
    };
    int edge; /* in its reader's plan, once a task has accepted it */
    TAILQ_ENTRY(message) link;
} message_t;

typedef TAILQ_HEAD(message_queue, message) message_queue_t;

/* The body may take the message out of the queue. */
#define FOR_EACH_MESSAGE(message, queue)                     \
    for (message_t * (message) = TAILQ_FIRST(queue), *next_; \
         (message) != NULL && (next_ = TAILQ_NEXT(message, link), true); (message) = next_)

#endif
