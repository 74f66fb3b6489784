/*
 * Carries a communicator's tiles through Open MPI's point-to-point layer, between ranks that UCX
 * does not serve. The transport leaves its transfers in the team's queue, and this posts them.
 *
 * A sender announces an offer, and sends its data when the reader asks for it. The reader posts its
 * receive first, so the data matches by its order alone, and never waits in Open MPI's buffers.
 * All functions need the engine locked.
 */
#ifndef GPURING_COMM_RELAY_H
#define GPURING_COMM_RELAY_H

#include "comm/oob.h"
#include "support/text.h"
#include "transport/protocol.h"

typedef struct {
    enum {
        RELAY_OFFER,
        RELAY_REQUEST,
        RELAY_REFUSAL
    } kind;
    int32_t rank; /* the sender's */
    uint64_t ticket;
    /* Only an offer has these. */
    uint64_t bytes;
    offer_header_t header;
} relay_note_t;

typedef struct relay {
    LIST_ENTRY(relay) link;
    ompi_communicator_t *comm; /* the private one */
    team_t *team;
    ompi_request_t *listening; /* for the next note, or NULL */
    relay_note_t note;
    TAILQ_HEAD(, transfer) offered; /* and not answered yet, oldest first */
    oob_messages_t data;            /* that Open MPI is working on */
    uint64_t last_ticket;
    phrase_t failure;
} relay_t;

/* NULL on failure. */
relay_t *relay_create(ompi_communicator_t *comm, team_t *team);

/* As its communicator ends. The second calls nothing in Open MPI. Both accept NULL. */
void relay_stop(relay_t *relay);
void relay_destroy(relay_t *relay);

/* Sets `busy` if anything happened. An error persists. */
bool relay_progress(relay_t *relay, bool *busy);

/* Between calls, for those communicators on which one has failed. */
void relays_turn_down_offers(bool *busy);

#endif
