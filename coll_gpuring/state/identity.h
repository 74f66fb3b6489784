/*
 * Names a communicator alike on all its ranks, without a message. No name comes twice, so that a
 * late notice about a freed communicator is not taken for one about its successor.
 */
#ifndef GPURING_STATE_IDENTITY_H
#define GPURING_STATE_IDENTITY_H

#include "ompi/ompi.h"

/* The kinds of communicator that there have been. Zeroed, it has none. */
typedef struct {
    void *tree;
    int count;
} generations_t;

/* Once for each communicator. 0 unless it is an intracommunicator within MPI_COMM_WORLD. */
uint64_t identity_assign(generations_t *generations, ompi_communicator_t *comm);

void generations_release(generations_t *generations);

#endif
