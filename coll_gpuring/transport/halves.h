/*
 * Moves a long host span inside a node with both ends working: the reader gets one half while the
 * sender puts the other. One core's copy is what limits such a transfer, so this is for senders
 * that have nothing else to do. The offer carries an opening, which the reader answers at the end.
 */
#ifndef GPURING_TRANSPORT_HALVES_H
#define GPURING_TRANSPORT_HALVES_H

#include "transport/protocol.h"

bool halves_start(worker_t *worker);

/* Whether it is quicker than a rendezvous. */
bool halves_pay(const peer_t *peer, size_t bytes, bool is_reduced);

/* If these two fail, the transfer has finished. The second takes over the message. */
bool halves_offer(transfer_t *transfer);
bool halves_fetch(message_t *message, transfer_t *transfer);

/* Consumes the message, and finishes its sender's transfer, with `asked_again` as given. */
bool halves_answer(message_t *message, bool asks_again);

/* At both ends, when the transfer has finished. It does nothing to other transfers. */
bool halves_close(transfer_t *transfer);

#endif
