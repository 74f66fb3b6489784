/*
 * A GPU's pool for flagged words (cuda/flagged.h). It holds nothing else, and each allocation gets
 * a new epoch, so what lies there from earlier calls cannot pass for this one's.
 */
#ifndef GPURING_MEMORY_FLAGGED_POOL_H
#define GPURING_MEMORY_FLAGGED_POOL_H

#include "memory/pool.h"

/*
 * Nobody waits for this pool, since two communicators could take it in opposite orders. If it has
 * no room, or could not be made, the allocation stays empty and the epoch is 0. The callers take
 * turns, in the GPU's context.
 */
bool allocation_take_flagged(allocation_t *allocation, resources_t *resources, size_t bytes,
                             uint32_t *epoch);

/* Unless that has been tried. A GPU that has no room for it is left without. */
bool flagged_pool_create(resources_t *resources);

#endif
