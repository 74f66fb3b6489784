/*
 * Out-of-band messages: those that travel through Open MPI's point-to-point layer rather than
 * UCX, with tags that no application can receive.
 */
#ifndef GPURING_COMM_OOB_H
#define GPURING_COMM_OOB_H

#include "ompi/ompi.h"
#include "support/array.h"

/* Open MPI's own tags begin at -7. Those that it hands out come round again, to libnbc. */
enum {
    TAG_MEETING = -2,
    TAG_WIREUP = -3,
    TAG_AGREEMENT = -4,
    TAG_NOTICE = -5,
    TAG_RELAY = -6,
    /* There is none left, and two ranks that have met are done with it. */
    TAG_RELAYED_DATA = TAG_MEETING,
    /* Only the function that gpuring replaces uses it, and no other algorithm calls that. */
    TAG_SHORT_BLOCKS = MCA_COLL_BASE_TAG_ALLTOALLW
};

typedef struct {
    ompi_request_t *request;
    int rank;
    bool is_receive;
    void *data;
    size_t bytes; /* a receive of any other number fails */
    size_t count;
    ompi_datatype_t *type;
    void *subject; /* for its owner */
} oob_message_t;

/* Those that are under way. Zeroed, it has none. */
typedef ARRAY(oob_message_t) oob_messages_t;

bool oob_send(oob_messages_t *pending, ompi_communicator_t *comm, int tag, int rank,
              const void *data, size_t bytes);
bool oob_receive(oob_messages_t *pending, ompi_communicator_t *comm, int tag, int rank, void *data,
                 size_t bytes);

/* Either, of any datatype. It fills in the request. */
bool oob_post(oob_message_t *message, ompi_communicator_t *comm, int tag);

/* Looks for the rank's next message. If there is none, Open MPI makes progress. */
bool oob_probe(ompi_communicator_t *comm, int tag, int rank, bool *has_come, size_t *bytes);

/* Takes out all that are complete, and calls back for each, if there is a callback. */
bool oob_collect(oob_messages_t *pending, bool (*on_complete)(void *owner, const oob_message_t *),
                 void *owner);

/*
 * Leaves the request to Open MPI, so that it does not keep the communicator alive. The data must
 * stay until an answer shows that it has come.
 */
bool oob_send_and_forget(ompi_communicator_t *comm, int tag, int rank, const void *data,
                         size_t bytes);

/* Likewise for all. Returns whether they were complete, for otherwise their data must stay for
 * ever. */
bool oob_forget(oob_messages_t *pending);

/* Likewise, but it cancels the receives that it can, and the list's memory stays. */
bool oob_give_up(oob_messages_t *pending);

/* Cancels those that it can, and returns whether all are complete. They stay in the list. */
bool oob_cancel_receives(const oob_messages_t *pending);

void oob_mark_ranks(const oob_messages_t *pending, bool *marked);

#endif
