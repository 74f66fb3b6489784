/*
 * Out-of-band messages: short ones that travel through Open MPI's point-to-point layer rather than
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
    TAG_NOTICE = -5
} tag_t;

typedef struct {
    ompi_request_t *request;
    int rank;
    void *data;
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

/* Leaves the last one to Open MPI, whose request would otherwise keep the communicator alive. */
void oob_forget_last(oob_messages_t *pending);

/* Likewise all. Returns whether there were none, for otherwise their data must stay for ever. */
bool oob_forget(oob_messages_t *pending);

void oob_mark_ranks(const oob_messages_t *pending, bool *marked);

#endif
