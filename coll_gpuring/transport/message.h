/*
 * The messages of a call. An offer carries a part of a span, or the means to fetch it. Inside a
 * node, GPUs write their spans into one another's windows, and the ranks exchange only control
 * messages: an arrival at the start of the call, and a signal after each launch.
 */
#ifndef GPURING_TRANSPORT_MESSAGE_H
#define GPURING_TRANSPORT_MESSAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

#include "cuda/ipc.h"
#include "transport/envelope.h"

typedef struct {
    uint64_t tile;
    uint64_t span_bytes;
    uint64_t offset; /* of this part */
    int32_t sequence;
    uint32_t from_host; /* the sender has no GPU, and so may never send an arrival */
} offer_t;

typedef struct {
    uint64_t resources; /* the sender's GPU context; 0 for the host */
    uint64_t gpu;       /* its identity, or 0 likewise */
    uint64_t epoch;     /* if its window takes flagged words; otherwise 0 */
    uint64_t pool;      /* 0 if it has no window */
    ipc_handle_t handle;
    uint64_t window_offset; /* in the pool, of the part that the arrival's reader is to write */
    uint64_t slot_bytes;    /* from there to its part of the next slot */
    uint64_t bytes_to_send, bytes_to_receive; /* which both must see alike */
} arrival_t;

/* The sender has written all that these cycles write, and read all that they read. */
typedef struct {
    int32_t pipeline;
    uint32_t has_stalled; /* its one launch gave up waiting, so it now needs signals */
    int64_t cycles;
} signal_t;

typedef enum {
    /* Offers, by their protocol. */
    MESSAGE_EAGER,
    MESSAGE_RENDEZVOUS,
    MESSAGE_HALVES,
    MESSAGE_RELAYED,
    /* Control messages. One may come when its call is over, and is then of no use. */
    MESSAGE_ARRIVAL,
    MESSAGE_SIGNAL,
} message_kind_t;

/* One that has been received. */
typedef struct message {
    struct worker *worker;
    message_kind_t kind;
    envelope_t envelope;
    union {
        offer_t offer;
        arrival_t arrival;
        signal_t signal;
    };
    size_t bytes; /* of an offer's part */
    /* By its kind: its data, unaligned in UCX's memory; UCX's handle; an opening; a relay queue. */
    void *payload;
    uint64_t ticket; /* the sender's name for a relayed offer */
    TAILQ_ENTRY(message) link;
} message_t;

typedef TAILQ_HEAD(message_queue, message) message_queue_t;

/* The body may take the message out of the queue. */
#define FOR_EACH_MESSAGE(message, queue)                     \
    for (message_t * (message) = TAILQ_FIRST(queue), *next_; \
         (message) != NULL && (next_ = TAILQ_NEXT(message, link), true); (message) = next_)

static inline bool message_is_control(const message_t *message)
{
    return message->kind == MESSAGE_ARRIVAL || message->kind == MESSAGE_SIGNAL;
}

#endif
