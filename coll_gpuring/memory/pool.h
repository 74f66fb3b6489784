/*
 * The memory that calls work in. A GPU has a pool of its own memory and one of pinned memory, and
 * the host has one. Each is made at first use, smaller if need be, and never moves. Given a GPU's
 * resources, these functions need its context current.
 */
#ifndef GPURING_MEMORY_POOL_H
#define GPURING_MEMORY_POOL_H

#include <pthread.h>
#include <stdatomic.h>

#include "cuda/ipc.h"
#include "memory/spares.h"

typedef struct resources resources_t;

typedef struct pool {
    uint64_t id; /* from 1, and never reused */
    resources_t *resources;
    char *memory;
    size_t bytes;
    memory_source_t source;                          /* if it is a GPU's */
    bool is_substitute;                              /* the memory of its kind had run out */
    TAILQ_HEAD(allocations, allocation) allocations; /* by address */
    int allocation_count;
    struct allocation *latest; /* that was taken, or one before it, or NULL */
    size_t refused_bytes;      /* since the last return; or 0 */
    bool is_in_use;            /* to a transfer that had not ended at MPI_Finalize */
    uint32_t epochs_left;      /* of a flagged pool, until it must be cleared */
    struct pool *next_fixed;
    SLIST_ENTRY(pool) link;

    /* How other processes and the NICs reach it. The transport finds that out on first need. */
    bool was_exported, was_offered_to_nics;
    ipc_handle_t ipc_handle;
    void *registration;
} pool_t;

/* A process's. The owner sets the first five, and zeroes the rest. */
typedef struct pools {
    pthread_mutex_t lock;
    size_t pool_bytes, flagged_bytes;
    uint32_t epochs; /* that a flagged pool hands out between two clearings */
    bool may_substitute;
    SLIST_HEAD(, resources) resources;
    SLIST_HEAD(, pool) all;
    uint64_t last_id;
    _Atomic uint64_t returns; /* it changes whenever there may be new room in a pool */
} pools_t;

/* The memory of one GPU, or of the host. */
struct resources {
    pools_t *pools;
    gpu_t *gpu;
    uint64_t id; /* from 1 */
    pool_t *current[MEMORY_KINDS];
    pool_t *small_pinned; /* so that short calls do not pin a whole pool */
    pool_t *flagged;      /* see flagged_pool.h */
    pool_t *fixed;        /* the first of them: see fixed_pools.h */
    bool lacks_flagged_pool;
    spares_t spares[MEMORY_KINDS];
    SLIST_ENTRY(resources) link;

    bool has_ended;               /* with its context; the transport finds that out */
    bool is_probed;               /* by the transport */
    const char *obstacle_to_ucx;  /* why UCX cannot be given this GPU's memory, or NULL */
    const char *obstacle_to_nics; /* likewise, for other nodes only */
};

/* It must not move while it is held. Zeroed, it holds nothing. */
typedef struct allocation {
    char *memory;
    size_t bytes;
    resources_t *resources;
    memory_kind_t kind;
    pool_t *pool;   /* NULL if it lies outside the pool, */
    block_t *block; /* in this */
    TAILQ_ENTRY(allocation) link;
} allocation_t;

/* Once no peer has them mapped: gives the memory back in those contexts that are alive. */
bool pools_free_on_gpus(pools_t *pools);

/* Makes no CUDA call. */
void pools_release(pools_t *pools);

/* `gpu` is NULL for the host. NULL on failure. */
resources_t *resources_of(pools_t *pools, gpu_t *gpu);

/* Of the device memory given, which it keeps. NULL on failure. */
pool_t *pool_create(resources_t *resources, char *memory, size_t bytes);

/* It is made at first use. NULL on failure. */
pool_t *resources_pool(resources_t *resources, memory_kind_t kind);

/* Makes a GPU's own pool and its small pinned one ahead of need. Returns the first, or NULL. */
pool_t *resources_warm_up(resources_t *resources);

/* For the report: the kind of memory that has run out, as a sentence, or NULL. */
const char *resources_shortage(const resources_t *resources);

/* Only while no call is in flight. See spares_trim. */
bool resources_trim(resources_t *resources);

/*
 * If the pool has no room, an urgent allocation gets memory outside it, and any other stays empty.
 * Work that others may be waiting for must be urgent, or ranks that fill their pools differently
 * could deadlock.
 */
bool allocation_take(allocation_t *allocation, resources_t *resources, memory_kind_t kind,
                     size_t bytes, bool urgent);

/* From a pool of the GPU's own memory. It stays empty if that has no room. */
void allocation_take_from(allocation_t *allocation, resources_t *resources, pool_t *pool,
                          size_t bytes);

/* Outside the pool, which an allocation that is held for long would block. */
bool allocation_take_apart(allocation_t *allocation, resources_t *resources, memory_kind_t kind,
                           size_t bytes);

/* Whether it lies in a GPU's own memory. */
bool allocation_is_on_device(const allocation_t *allocation);

void allocation_return(allocation_t *allocation);

/* At the end of the job, for memory that UCX or Open MPI may still use: it is never freed. */
void allocation_abandon(allocation_t *allocation);

#endif
