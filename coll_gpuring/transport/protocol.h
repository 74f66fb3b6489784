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
    MOST_OPENING_BYTES = 1024,
    PAGE_BYTES = 4096
};

/* Starts the worker, unless it is running. */
bool transport_start(uint64_t process, int ranks_on_node);
void transport_stop(void);

/* Sets `busy` if anything happened. */
bool transport_progress(bool *busy);

bool arrival_send(const peer_t *peer, const envelope_t *envelope, const arrival_t *arrival);
bool signal_send(const peer_t *peer, const envelope_t *envelope, signal_t signal);

/* The caller has filled in the transfer's header and region. */
void offer_send(const peer_t *peer, transfer_t *transfer);
bool offer_send_opening(const peer_t *peer, transfer_t *transfer, const void *opening,
                        size_t opening_bytes);

/* Takes a rendezvous, and consumes it. */
void message_fetch(message_t *message, transfer_t *transfer);

/* Takes an opening, and consumes it. Its sender's transfer finishes with `asked_again`. */
bool message_ask_again(message_t *message, endpoint_t *endpoint);

/* Consumes a message. `endpoint` is its sender's, which gets its credit or answer, or NULL. */
bool message_release(message_t *message, endpoint_t *endpoint);

/* After a failure: empties the queue, and answers nobody. */
void messages_discard(message_queue_t *queue);

#endif
