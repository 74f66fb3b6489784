#ifndef GPURING_DISPATCH_H
#define GPURING_DISPATCH_H

#include "call.h"

/* Routes the call, runs it and records it. Returns an MPI or Open MPI status. */
int dispatch(call_t *call);

#endif
