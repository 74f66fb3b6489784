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

#include "transport/release.h"
#include "transport/team.h"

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

#endif
