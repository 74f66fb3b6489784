/* What the files at the top of the component offer one another. */
#ifndef GPURING_COLL_GPURING_H
#define GPURING_COLL_GPURING_H

#include "operation/operation.h"

/* module.c: makes a communicator's module, which puts the entry points over the underlying ones. */
mca_coll_base_module_t *module_query(ompi_communicator_t *comm, int *priority);

/* As the component closes, for the communicators that the program has not freed. */
void modules_disconnect(void);

/* collectives.c: the entry points. */
#define ENTRY_POINT(name) __typeof__(*(MODULE_FUNCTION(name))NULL) gpuring_##name;
ALL_ENTRY_POINTS
#undef ENTRY_POINT

/* dispatch.c: routes a call, and runs it or makes its request. Returns an Open MPI status. */
int dispatch(call_t *call, ompi_request_t **request);

/* The same for an operation that kept_take has found, which needs no routing. */
int dispatch_kept(operation_t *operation, ompi_request_t **request);

#endif
