/* Makes a module for each communicator, and puts its entry points over the underlying ones. */
#ifndef GPURING_MODULE_H
#define GPURING_MODULE_H

#include "ompi/ompi.h"

mca_coll_base_module_t *module_query(ompi_communicator_t *comm, int *priority);

#endif
