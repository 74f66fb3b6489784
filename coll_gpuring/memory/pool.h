/*
 * The memory that calls work in. A GPU has a pool of its own memory and one of pinned memory, and
 * the host has one. Each is made at first use, and never moves. Given a GPU's resources, these
 * functions need its context current.
 */
#ifndef GPURING_MEMORY_POOL_H
#define GPURING_MEMORY_POOL_H

#include <sys/queue.h>

#include "cuda/ipc.h"
#include "memory/spares.h"

typedef struct resources resources_t;

typedef struct {
    uint64_t id; /* from 1, and never reused */
    char *memory;
    size_t bytes;
} pool_t;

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

void pools_configure(size_t pool_bytes);
void pools_release(void);

/* `gpu` is NULL for the host. NULL on failure. */
resources_t *resources_of(gpu_t *gpu);

/* Names them among this process's, from 1. */
uint64_t resources_id(const resources_t *resources);

/* The pool that allocations come from now. NULL on failure. */
pool_t *resources_pool(resources_t *resources, memory_kind_t kind);

/* Only while no call is in flight. See spares_trim. */
bool resources_trim(resources_t *resources);

/* With which other processes map a pool of a GPU's own memory. */
const ipc_handle_t *pool_ipc_handle(pool_t *pool);

/*
 * If the pool has no room, an urgent allocation gets memory outside it, and any other stays empty.
 * Work that others may be waiting for must be urgent, or ranks that fill their pools differently
 * could deadlock.
 */
bool allocation_take(allocation_t *allocation, resources_t *resources, memory_kind_t kind,
                     size_t bytes, bool urgent);

/* Outside the pool, which an allocation that is held for long would block. */
bool allocation_take_apart(allocation_t *allocation, resources_t *resources, memory_kind_t kind,
                           size_t bytes);

void allocation_return(allocation_t *allocation);

/* After a failure, for memory that a peer or UCX may still use: nobody gets it again. */
void allocation_abandon(allocation_t *allocation);

/* It changes whenever there may be new room in a pool. */
uint64_t allocations_returned(void);

#endif
