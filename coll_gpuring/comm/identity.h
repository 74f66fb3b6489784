/*
 * Names a communicator alike on all its ranks, without a message. No name comes twice, so that a
 * late note about a freed communicator is not taken for one about its successor.
 */
#ifndef GPURING_COMM_IDENTITY_H
#define GPURING_COMM_IDENTITY_H

#include "ompi/ompi.h"

/* Once for each intracommunicator, with the engine locked. 0 if it gets none. */
uint64_t identity_assign(ompi_communicator_t *comm);

void identities_forget(void);

#endif
