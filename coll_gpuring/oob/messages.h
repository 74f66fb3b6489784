/*
 * Out-of-band messages: those that travel through Open MPI's point-to-point layer rather than
 * UCX. The communicator is the one that private_comm_acquire gives (ompi/private_comm.h).
 */
#ifndef GPURING_OOB_MESSAGES_H
#define GPURING_OOB_MESSAGES_H

#include "state/module.h"

/*
 * One tag for each protocol. The first two are the only ones in a job with fault tolerance, which
 * has no private communicators, so they are among those that Open MPI leaves unused.
 */
enum {
    TAG_AGREEMENT = -2,
    TAG_NOTICE = -3,
    TAG_WIREUP = -4,
    TAG_HANDSHAKE = -5,
    TAG_RELAY = -6,
    TAG_LOCALITY = -7,
    TAG_GPU_SURVEY = -8,
    TAG_ROUNDS = -9,
    TAG_SHORT_CALLS = -10, /* and those below: one for each of a board's slots */
    LOWEST_TAG = TAG_SHORT_CALLS - (BOARD_SLOTS - 1),
    TAG_RELAY_DATA = LOWEST_TAG - 1, /* and those below: one for each long message under way */
    /* Short blocks have all the tags that MPI_ANY_TAG matches. Persistent calls take the others. */
    TAG_SHORT_BLOCKS = 0
};

/* Persistent calls may be started in any order, and so cannot share a tag. */
static inline int take_persistent_tag(module_t *module)
{
    return TAG_SHORT_BLOCKS + 1 + (int)(module->persistent_tags++ % (uint64_t)mca_pml.pml_max_tag);
}

typedef struct {
    ompi_request_t *request;
    int rank;
    bool is_receive;
    void *data;
    size_t bytes;
    bool may_be_shorter; /* otherwise a receive of any other number of bytes fails */
    bool is_synchronous; /* a send that ends only once it has been matched */
    void *subject;       /* for its owner */
} oob_message_t;

/* Messages under way. Zeroed, it has none. leftovers.h takes those that are given up. */
typedef ARRAY(oob_message_t) oob_messages_t;

bool oob_send(oob_messages_t *pending, ompi_communicator_t *comm, int tag, int rank,
              const void *data, size_t bytes);
bool oob_receive(oob_messages_t *pending, ompi_communicator_t *comm, int tag, int rank, void *data,
                 size_t bytes);

/* Posts a send or a receive, as the message says, and adds it to the list. */
bool oob_add(oob_messages_t *pending, ompi_communicator_t *comm, int tag, oob_message_t message);

/* Posts a message that is in no list, and fills in its request. */
bool oob_post(oob_message_t *message, ompi_communicator_t *comm, int tag);

/* Looks for the rank's next message. If there is none, Open MPI makes progress. */
bool oob_probe(ompi_communicator_t *comm, int tag, int rank, bool *has_come, size_t *bytes);

/*
 * Takes out all that are complete. If there is a callback, it gets each, and a receive with the
 * bytes that have come.
 */
bool oob_collect(oob_messages_t *pending, bool (*on_complete)(void *owner, const oob_message_t *),
                 void *owner);

/* Receives that have been matched go on. All messages stay in the list. */
void oob_cancel_receives(const oob_messages_t *pending);

void oob_mark_ranks(const oob_messages_t *pending, bool *marked);

#endif
