/* Gives the memory of a received message back to its carrier, and its sender credit for more. */
#ifndef GPURING_TRANSPORT_RELEASE_H
#define GPURING_TRANSPORT_RELEASE_H

#include "transport/worker.h"

enum {
    CREDIT_BYTES = 8 << 20, /* that a process may have sent another unasked; see protocol.h */
    UCX_BUFFER_BYTES = 8192,
};

typedef struct {
    uint64_t process; /* of the reader that returns it */
    uint64_t bytes;
} credit_t;

/* Even the shortest message holds one of UCX's buffers. */
static inline size_t credit_for(size_t bytes)
{
    return MAX(bytes, UCX_BUFFER_BYTES);
}

/* Moves a message's data from its cell to a buffer, so that the sender can go on. */
bool message_leave_cell(message_t *message);

/* Consumes a message, whose sender gets its credit, its cell or its answer. */
bool message_release(message_t *message);

/* Take one message, or all, out of a queue, and release them. */
void message_discard(message_queue_t *queue, message_t *message);
void messages_discard(message_queue_t *queue);

#endif
