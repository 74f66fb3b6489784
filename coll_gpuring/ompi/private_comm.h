/*
 * Gives each intracommunicator a private one, for gpuring's own messages through the PML. It has
 * the same ranks, all the tags, and none of the program's assertions. So no message of gpuring's
 * can match one of the program's or of libnbc's.
 *
 * MPI_Comm_dup would need a collective call, which a nonblocking one cannot wait for. Instead, as
 * in MPICH, the upper half of the context ids is kept from Open MPI, and a private communicator's
 * id follows from that of the program's. It is made when the PML is told of that one: Open MPI
 * synchronises the ranks after that, so no message comes before it exists.
 */
#ifndef GPURING_OMPI_PRIVATE_COMM_H
#define GPURING_OMPI_PRIVATE_COMM_H

#include "ompi/ompi.h"

/* Once the PML has been selected, and before it has any communicator. */
bool private_comms_suit_pml(void);
void private_comms_open(void);
void private_comms_close(void);

/*
 * Once for each communicator; NULL if memory has run out. With fault tolerance it gives the same
 * one back, since a revocation must reach every message. So it does for an intercommunicator.
 */
ompi_communicator_t *private_comm_acquire(ompi_communicator_t *comm);

/* As the program's communicator ends. Requests that are under way stay valid. */
void private_comm_release(ompi_communicator_t *private_comm);

/* Before each send. Returns an Open MPI status. */
#if OMPI_MAJOR_VERSION < 6
#define private_comm_address(private_comm, rank) OMPI_SUCCESS
#else
int private_comm_address(ompi_communicator_t *private_comm, int rank);
#endif

#endif
