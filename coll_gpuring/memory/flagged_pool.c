#include "memory/flagged_pool.h"

#include "cuda/stream.h"
#include "support/error.h"
#include "support/log.h"

/* A GPU that is too full for it now is not asked again: each attempt would slow a short call. */
bool flagged_pool_create(resources_t *resources)
{
    if (resources->flagged != NULL || resources->lacks_flagged_pool) {
        return true;
    }
    const size_t bytes = resources->pools->flagged_bytes;
    void *memory;
    if (!gpu_allocate(SOURCE_DEVICE, bytes, &memory)) {
        LOG(VERBOSE_START, "%s; short calls take several launches", error_cause());
        resources->lacks_flagged_pool = true;
        return true;
    }
    resources->flagged = pool_create(resources, memory, bytes);
    return resources->flagged != NULL;
}

/* Before its first epoch, and after its last. That must wait until no call has words there. */
static bool clear_if_due(resources_t *resources)
{
    pool_t *pool = resources->flagged;
    if (pool->epochs_left > 0) {
        return true;
    }
    if (!TAILQ_EMPTY(&pool->allocations)) {
        return true;
    }
    stream_t *stream = stream_acquire(resources->gpu);
    if (stream == NULL) {
        return false;
    }
    const bool cleared = stream_clear(stream, pool->memory, pool->bytes) && stream_finish(stream);
    stream_release(stream);
    pool->epochs_left = cleared ? resources->pools->epochs : 0;
    return cleared;
}

bool allocation_take_flagged(allocation_t *allocation, resources_t *resources, size_t bytes,
                             uint32_t *epoch)
{
    *allocation = (allocation_t){0};
    *epoch = 0;
    if (!flagged_pool_create(resources)) {
        return false;
    }
    if (resources->flagged != NULL && !clear_if_due(resources)) {
        return false;
    }
    pool_t *pool = resources->flagged;
    if (pool != NULL && pool->epochs_left > 0) {
        allocation_take_from(allocation, resources, pool, bytes);
        if (allocation->memory != NULL) {
            *epoch = pool->epochs_left--;
        }
    }
    return true;
}
