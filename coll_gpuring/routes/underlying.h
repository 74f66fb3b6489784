/* The route through the underlying component, which gets staging buffers in host memory. */
#ifndef GPURING_ROUTES_UNDERLYING_H
#define GPURING_ROUTES_UNDERLYING_H

#include "diagnosis/underlying_call.h"
#include "routes/route.h"

typedef struct {
    ompi_op_t *corrected_op; /* in place of one that Open MPI miscomputes */
    ompi_request_t *request; /* the underlying component's */
    bool started;
} underlying_t;

/* Passes on a call as it is. Returns an Open MPI status. */
int call_underlying(const call_t *call, ompi_request_t **request);

#endif
