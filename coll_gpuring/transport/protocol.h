/*
 * Sends and receives the messages of message.h: each as one UCX active message, or through the
 * team's relay queue.
 *
 * Through UCX, data travels unasked only while the sender has credit with that process, which
 * bounds what a slow reader must hold. Without credit an offer still goes out, for a rendezvous, so
 * credit can never be the cause of a deadlock.
 */
#ifndef GPURING_TRANSPORT_PROTOCOL_H
#define GPURING_TRANSPORT_PROTOCOL_H

#include "transport/team.h"
#include "transport/transfer.h"

/* Starts UCX in the worker, and subscribes to the messages. */
bool transport_start(worker_t *worker, const job_t *job);

/* Sets `busy` if anything happened. */
bool transport_progress(worker_t *worker, bool *busy);

/* On a new connection. When it comes, the peer's endpoint has been heard. */
bool probe_send(endpoint_t *endpoint);

/* The caller has filled in the transfer's header, region and rank. */
void offer_through_ucx(const peer_t *peer, transfer_t *transfer);
void offer_through_relay(team_t *team, transfer_t *transfer);

/* Consumes a message whose data is at its sender. The relay can fetch it only to the host. */
void message_fetch(message_t *message, transfer_t *transfer);

/* Moves a message's data from its cell to a buffer, so that the sender can go on. */
bool message_leave_cell(message_t *message);

/* Consumes a message, whose sender gets its credit, its cell or its answer. */
bool message_release(message_t *message);

/* Likewise for one, or for all, in a queue. */
void message_discard(message_queue_t *queue, message_t *message);
void messages_discard(message_queue_t *queue);

#endif
