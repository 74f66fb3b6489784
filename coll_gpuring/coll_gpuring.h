/* What the files at the top of the component offer one another. */
#ifndef GPURING_COLL_GPURING_H
#define GPURING_COLL_GPURING_H

#include "routes/operation.h"

/* module.c: makes a communicator's module, which puts the entry points over the underlying ones. */
mca_coll_base_module_t *module_query(ompi_communicator_t *comm, int *priority);

/* collectives.c: the entry points. */
#define ENTRY_POINT(name) __typeof__(*(MODULE_FUNCTION(name))NULL) gpuring_##name;
ALL_ENTRY_POINTS
#undef ENTRY_POINT
extern const function_t function_reduce_local;

/* dispatch.c: routes a call, and runs it or makes its request. Returns an MPI or Open MPI status.
 */
int dispatch(call_t *call, ompi_request_t **request);

/* request.c: starts the request too, unless it is persistent. Open MPI's progress loop drives it.
 */
int request_create(const call_t *call, const routing_t *routing, ompi_request_t **handle);
void requests_stop(void);

/* A persistent one for a call that moves nothing on any rank. */
int request_create_empty(const call_t *call, ompi_request_t **handle);

#endif
