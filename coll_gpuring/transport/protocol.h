/*
 * Sends and receives the messages of message.h, each as one UCX active message.
 *
 * Data travels unasked only while the sender has credit with that process, which bounds what a slow
 * reader must hold. Without credit an offer still goes out, for a rendezvous, so credit can never
 * be the cause of a deadlock.
 */
#ifndef GPURING_TRANSPORT_PROTOCOL_H
#define GPURING_TRANSPORT_PROTOCOL_H

#include "transport/team.h"
#include "transport/transfer.h"

enum {
    PAGE_BYTES = 4096
};

/* Starts the worker, and subscribes to the messages. */
bool transport_start(worker_t *worker, const job_t *job);

/* Sets `busy` if anything happened. */
bool transport_progress(worker_t *worker, bool *busy);

/* The caller has filled in the transfer's header and region. */
void offer_send(const peer_t *peer, transfer_t *transfer);

/* NULL unless it is connected, which it is while a call can claim the message. */
static inline endpoint_t *message_sender(const message_t *message)
{
    endpoint_t *sender = worker_endpoint(message->worker, message->envelope.process);
    return sender != NULL && sender->handle != NULL ? sender : NULL;
}

/* Takes a rendezvous or a relayed offer, and consumes it. */
void message_fetch(message_t *message, transfer_t *transfer);

/* Consumes a message, whose sender gets its credit or its answer. */
bool message_release(message_t *message);

/* Likewise for one, or for all, in a queue. */
void message_discard(message_queue_t *queue, message_t *message);
void messages_discard(message_queue_t *queue);

#endif
