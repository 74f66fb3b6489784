#ifndef GPURING_OMPI_SELECTION_H
#define GPURING_OMPI_SELECTION_H

#include <stdbool.h>

/*
 * To Open MPI, `--mca coll gpuring` means no other component, which leaves not even a barrier.
 * If that is the selection, this loads Open MPI's own components too, except the excluded ones. It
 * must run while gpuring registers. Returns an Open MPI status.
 */
int load_underlying_components(const char *excluded, bool *names_gpuring);

#endif
