/*
 * Moves a long host message inside a node with both ends working: the reader gets one half while
 * the sender puts the other. One core's copy is what limits such a transfer, so this is for senders
 * that have nothing else to do. The offer carries an opening, which the reader answers like a spot.
 */
#ifndef GPURING_ENGINE_HALVES_H
#define GPURING_ENGINE_HALVES_H

#include "engine/offers.h"

bool halves_start(void);

/* Whether it is quicker than a handle or a copy. */
bool halves_pay(const peer_t *peer, size_t bytes, bool is_reduced);

bool halves_offer(const peer_t *peer, transfer_t *transfer, const void *data, size_t bytes);

/* Into host memory. The caller releases the message when the transfer has finished. */
bool halves_fetch(const message_t *message, endpoint_t *endpoint, transfer_t *transfer,
                  char *destination);

/* At both ends, when the transfer has finished. It does nothing to other transfers. */
bool halves_close(transfer_t *transfer);

#endif
