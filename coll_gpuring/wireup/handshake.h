/*
 * Two ranks shake hands when a plan first joins them: they swap their rank infos. In a node they
 * then swap the names of their link's halves, and whether they could attach them, so that both use
 * the link or neither does. All functions need the engine locked.
 */
#ifndef GPURING_WIREUP_HANDSHAKE_H
#define GPURING_WIREUP_HANDSHAKE_H

#include "algorithms/select/topology.h"
#include "oob/messages.h"

/* What a rank tells a peer in a handshake, and all ranks before the first regular schedule. */
typedef struct {
    uint64_t process, team;
    place_t place;
    full_signature_t signature;
    uint32_t nics;
    bool sockets, has_driver, has_mps;
} rank_info_t;

/* A communicator's. It must stay in place. */
typedef struct {
    ompi_communicator_t *comm; /* the private one */
    team_t *team;
    rank_info_t
        own; /* without the GPU, the network and the call, which a handshake does not need */
    LIST_HEAD(, handshake) under_way;
} handshakes_t;

/* Does nothing if the handshake has begun before. The peer must do the same, at some time. */
bool handshake_begin(handshakes_t *handshakes, int rank);

/* A peer's handshake is complete once the peer has an endpoint. */
bool handshakes_progress(handshakes_t *handshakes);

void handshakes_mark_awaited(const handshakes_t *handshakes, bool *awaited);

/* After a failure: stops waiting for messages. */
void handshakes_abandon(handshakes_t *handshakes);

#endif
