/* Memory pools. They belong to no context, and keep no spare memory. */
#ifndef SIM_DRIVER_POOLS_H
#define SIM_DRIVER_POOLS_H

#include "driver/memory.h"

typedef struct {
    cuuint64_t current;
    cuuint64_t high;
} gauge_t;

typedef struct pool {
    object_t object;
    CUdevice device;
    grants_t grants;
    size_t limit;
    bool destroyed;   /* it goes with its last allocation */
    gauge_t used;     /* bytes, until the call that frees them */
    gauge_t reserved; /* bytes, until their stream frees them */

    /* Kept only to be read back. */
    cuuint64_t release_threshold;
    int reuse[CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES + 1]; /* by attribute */
} pool_t;

CUresult pool_find(CUmemoryPool handle, pool_t **pool);
CUresult pool_allocate(pool_t *pool, size_t size, allocation_t **allocation);

/* The two halves of a free: its call, and its turn in a stream. Memory may also have no pool. */
void pool_begin_free(allocation_t *allocation);
void pool_finish_free(allocation_t *allocation);

#endif
