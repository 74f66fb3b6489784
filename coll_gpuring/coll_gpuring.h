/* What the files at the top of the component offer one another. */
#ifndef GPURING_COLL_GPURING_H
#define GPURING_COLL_GPURING_H

#include "routes/prepared.h"

/* module.c: makes a communicator's module, which puts the entry points over the underlying ones. */
mca_coll_base_module_t *module_query(ompi_communicator_t *comm, int *priority);

/* As the component closes, for the communicators that the program has not freed. */
void modules_discard_calls(void);

/* collectives.c: the entry points. */
#define ENTRY_POINT(name) __typeof__(*(MODULE_FUNCTION(name))NULL) gpuring_##name;
ALL_ENTRY_POINTS
#undef ENTRY_POINT
extern const function_t function_reduce_local;

/* dispatch.c: routes a call, and runs it or makes its request. Returns an MPI or Open MPI status.
 */
int dispatch(call_t *call, ompi_request_t **request);

/* Likewise for one that prepared_take has found. */
int dispatch_again(prepared_t *prepared, ompi_request_t **request);

/*
 * request.c: these take over the call, and start it unless it is persistent. The first prepares it
 * too. Open MPI's progress loop drives the request.
 */
int request_create(prepared_t *prepared, const routing_t *routing, ompi_request_t **handle);
int request_create_again(prepared_t *prepared, ompi_request_t **handle);
void requests_stop(void);

/* A persistent one for a call that moves nothing on any rank. */
int request_create_empty(const call_t *call, ompi_request_t **handle);

#endif
