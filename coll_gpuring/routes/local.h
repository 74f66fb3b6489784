/* The route of MPI_Reduce_local when an operand is on a GPU. */
#ifndef GPURING_ROUTES_LOCAL_H
#define GPURING_ROUTES_LOCAL_H

#include "memory/pool.h"
#include "routes/route.h"

typedef struct {
    allocation_t piece; /* of an operand that lies elsewhere */
    bool queued;
} local_t;

#endif
