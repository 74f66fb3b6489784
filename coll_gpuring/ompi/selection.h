#ifndef GPURING_OMPI_SELECTION_H
#define GPURING_OMPI_SELECTION_H

#include "ompi/ompi.h"

/*
 * To Open MPI, `--mca coll gpuring` means no other component, which leaves not even a barrier.
 * If that is the selection, this loads Open MPI's own components too, except the excluded ones. It
 * must run while gpuring registers. Returns an Open MPI status.
 */
int load_underlying_components(const char *excluded, bool *names_gpuring);

/* Of components with the same priority, the last in Open MPI's list gets the calls. */
void move_component_last(const mca_base_component_t *component);

/* Among the modules that have been enabled on the communicator so far. */
bool has_component(const ompi_communicator_t *comm, const char *name);

/* The name is "ob1", "ucx" or "cm". */
bool pml_is(const char *name);

/* Whether the PML has a network that is faster than TCP, other than UCX's. */
bool pml_has_fabric(void);

/* The interfaces on which pml/ob1 has TCP. */
int pml_socket_count(void);

#endif
