/* The route through the underlying component, which gets stand-ins in host memory. */
#ifndef GPURING_FORWARDED_H
#define GPURING_FORWARDED_H

#include "route.h"

typedef struct {
    ompi_op_t *corrected_op; /* in place of one that Open MPI miscomputes */
    ompi_request_t *request; /* the underlying component's */
    bool started;
} forwarded_t;

/* Passes on a call as it is. Returns an Open MPI status. */
int forward(const call_t *call, ompi_request_t **request);

/* Underlying algorithms call back into the communicator's functions, with host temporaries. */
extern _Thread_local int forwarding_depth;

static inline int end_forwarding(int status)
{
    forwarding_depth--;
    return status;
}

#define FORWARDING(underlying_call) (forwarding_depth++, end_forwarding(underlying_call))

#endif
