/*
 * Out-of-band messages that nobody waits for: sends that need no answer, and the messages of calls
 * that have failed. Open MPI can cancel no send, and no receive that has been matched. So they use
 * only memory of gpuring's, which is kept here until they end.
 */
#ifndef GPURING_OOB_LEFTOVERS_H
#define GPURING_OOB_LEFTOVERS_H

#include "oob/messages.h"

/* Sends a copy of the data. */
bool send_and_leave(ompi_communicator_t *comm, int tag, int rank, const void *data, size_t bytes);

/*
 * Takes the messages out of the list, and takes over the memory that they use, which came from
 * malloc. The list may lie in that memory.
 */
void leave_messages(oob_messages_t *pending, ompi_communicator_t *comm, void *memory);

/* Like leave_messages, but first cancels the receives that have not been matched. */
void abandon_messages(oob_messages_t *pending, ompi_communicator_t *comm, void *memory);

/* Frees what has ended. */
void leftovers_poll(void);

/* As a communicator ends: cancels its receives. */
void leftovers_cancel(const ompi_communicator_t *comm);

/*
 * Drops one message that has come and was never received. Open MPI makes no progress meanwhile.
 * Returns the sender's rank, or one of these.
 */
enum {
    NO_SENDER = -1,
    UNKNOWN_SENDER = -2 /* the receive goes on: the message is long, or the PML slow to cancel */
};
int discard_unexpected(ompi_communicator_t *comm, int tag);

/* Before the PML closes: leaves all requests to it, and their memory to the process's end. */
void leftovers_flush(void);

#endif
