/*
 * Out-of-band messages: those that travel through Open MPI's point-to-point layer rather than
 * UCX, with tags that no application can receive.
 */
#ifndef GPURING_COMM_OOB_H
#define GPURING_COMM_OOB_H

#include "ompi/ompi.h"
#include "support/array.h"

/* Open MPI's own tags begin at -7. Those that it hands out come round again, to libnbc. */
typedef enum {
    TAG_WIREUP = -3,
    TAG_AGREEMENT = -4,
    TAG_NOTICE = -5,
    TAG_RELAY = -6,
    TAG_RELAYED_DATA =
        TAG_WIREUP /* there is none left, and two ranks that have met are done with it */
} tag_t;

typedef struct {
    ompi_request_t *request;
    int rank;
    void *data;
    void *subject; /* for its owner */
} oob_message_t;

/* Those that are under way. Zeroed, it has none. */
typedef ARRAY(oob_message_t) oob_messages_t;

bool oob_send(oob_messages_t *pending, ompi_communicator_t *comm, tag_t tag, int rank,
              const void *data, size_t bytes);
bool oob_receive(oob_messages_t *pending, ompi_communicator_t *comm, tag_t tag, int rank,
                 void *data, size_t bytes);

/* Takes out all that are complete, and calls back for each, if there is a callback. */
bool oob_collect(oob_messages_t *pending, bool (*on_complete)(void *owner, const oob_message_t *),
                 void *owner);

/*
 * Leaves the request to Open MPI, so that it does not keep the communicator alive. The data must
 * stay until an answer shows that it has come.
 */
bool oob_send_and_forget(ompi_communicator_t *comm, tag_t tag, int rank, const void *data,
                         size_t bytes);

/* Likewise for all. Returns whether they were complete, for otherwise their data must stay for
 * ever. */
bool oob_forget(oob_messages_t *pending);

void oob_mark_ranks(const oob_messages_t *pending, bool *marked);

#endif
