#ifndef GPURING_DISPATCH_H
#define GPURING_DISPATCH_H

#include "call/call.h"

/* Routes the call, and runs it or makes its request. Returns an MPI or Open MPI status. */
int dispatch(call_t *call, ompi_request_t **request);

#endif
