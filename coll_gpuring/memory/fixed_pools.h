/*
 * The pools for the windows of requests whose rounds are queued on streams. Such a window lasts as
 * long as its request, and would block the pool that calls take turns in. These pools are added as
 * they are needed and then reused, since to free or unmap one could wait for a round that waits.
 */
#ifndef GPURING_MEMORY_FIXED_POOLS_H
#define GPURING_MEMORY_FIXED_POOLS_H

#include "memory/pool.h"

/* It stays empty if the GPU has no room. The callers take turns, in the GPU's context. */
bool allocation_take_fixed(allocation_t *allocation, resources_t *resources, size_t bytes);

#endif
