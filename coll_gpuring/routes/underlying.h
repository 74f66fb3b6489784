/* The route through the underlying component, which gets staging buffers in host memory. */
#ifndef GPURING_ROUTES_UNDERLYING_H
#define GPURING_ROUTES_UNDERLYING_H

#include "diagnosis/underlying_call.h"
#include "routes/route.h"

typedef struct {
    ompi_request_t *request; /* the underlying component's */
    bool started;
} underlying_t;

#endif
