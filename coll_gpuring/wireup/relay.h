/*
 * Carries a communicator's tiles through Open MPI's point-to-point layer. The transport leaves its
 * transfers in the team's queue, and this posts them. No sender waits to be asked for its data:
 *
 * - A short message has its data behind its header, and meets one of a few standing receives. So
 * the reader need not know beforehand which carrier the sender takes, and sees the call's signature
 *   before it touches a buffer of the program's.
 * - A long one is sent from where it lies, under a tag of its own, which its header names. Its
 * reader posts the receive when it wants the data.
 *
 * All functions need the engine locked.
 */
#ifndef GPURING_WIREUP_RELAY_H
#define GPURING_WIREUP_RELAY_H

#include "oob/messages.h"
#include "support/text.h"
#include "transport/protocol.h"

enum {
    RELAY_RECEIVES = 2
};

/* Gets what another rank has given to relay_send_note. */
typedef bool note_handler_fn(void *owner, int rank, const void *note, size_t bytes);

/* A communicator's. It must stay in place. */
typedef struct relay {
    LIST_ENTRY(relay) link;
    ompi_communicator_t *comm; /* the private one */
    team_t *team;
    note_handler_fn *on_note;
    void *owner;

    oob_message_t receives[RELAY_RECEIVES]; /* without a request unless they are posted */
    int oldest_receive;
    struct outbox **outboxes; /* by rank; NULL until it has been sent something */
    LIST_HEAD(, outbox) waiting;
    oob_messages_t transfers; /* whose subjects are those */
    ARRAY(int) free_tags;
    int tags_made;
    string_t failure;
} relay_t;

/* NULL on failure. */
relay_t *relay_create(ompi_communicator_t *comm, team_t *team, note_handler_fn *on_note,
                      void *owner);

/* As its communicator ends. The second calls nothing in Open MPI. Both accept NULL. */
void relay_stop(relay_t *relay);
void relay_destroy(relay_t *relay);

/* To a peer that has been met. Notes keep their order. */
bool relay_send_note(relay_t *relay, int rank, const void *note, size_t bytes);

/* Sets `busy` if anything happened. An error persists. */
bool relay_progress(relay_t *relay, bool *busy);

/* Between calls, for those communicators on which one has failed. */
void relays_turn_down_offers(bool *busy);

#endif
