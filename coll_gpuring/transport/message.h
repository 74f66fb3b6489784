/* The messages of a call. An offer carries a part of a span, or the means to fetch it. */
#ifndef GPURING_TRANSPORT_MESSAGE_H
#define GPURING_TRANSPORT_MESSAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

#include "transport/envelope.h"

typedef struct {
    uint64_t tile;
    uint64_t span_bytes;
    uint64_t offset; /* of this part */
    int32_t sequence;
    uint32_t from_host; /* the sender has no GPU, and so may never send an arrival */
} offer_t;

/* An offer's protocol. */
typedef enum {
    MESSAGE_EAGER,
    MESSAGE_RENDEZVOUS,
    MESSAGE_HALVES,
    MESSAGE_RELAYED,
} message_kind_t;

/* One that has been received. */
typedef struct message {
    struct worker *worker;
    message_kind_t kind;
    envelope_t envelope;
    offer_t offer;
    size_t bytes; /* of its part */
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

#endif
