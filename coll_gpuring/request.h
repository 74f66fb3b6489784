/* Nonblocking and persistent calls: requests, which Open MPI's progress loop advances. */
#ifndef GPURING_REQUEST_H
#define GPURING_REQUEST_H

#include "routes/operation.h"

/* Starts it too, unless the call is persistent. Returns an MPI or Open MPI status. */
int request_create(const call_t *call, const routing_t *routing, ompi_request_t **handle);

void requests_stop(void);

#endif
