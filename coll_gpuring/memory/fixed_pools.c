#include "memory/fixed_pools.h"

#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

enum {
    LEAST_POOL_BYTES = 8 << 20
};

/* A power of two, so that requests of growing sizes leave few pools behind. */
static bool add_pool(resources_t *resources, size_t least_bytes, pool_t **pool)
{
    size_t bytes = LEAST_POOL_BYTES;
    while (bytes < least_bytes) {
        bytes *= 2;
    }
    void *memory;
    if (!gpu_allocate(SOURCE_DEVICE, bytes, &memory)) {
        LOG(VERBOSE_START, "a pool for rounds on streams cannot be had: %s", error_cause());
        return true;
    }
    *pool = pool_create(resources, memory, bytes);
    if (*pool == NULL) {
        return false;
    }
    LOG(VERBOSE_START, "made a pool of %s for rounds on streams", format_bytes((double)bytes).text);
    (*pool)->next_fixed = resources->fixed;
    resources->fixed = *pool;
    return true;
}

bool allocation_take_fixed(allocation_t *allocation, resources_t *resources, size_t bytes)
{
    *allocation = (allocation_t){0};
    for (pool_t *pool = resources->fixed; pool != NULL; pool = pool->next_fixed) {
        allocation_take_from(allocation, resources, pool, bytes);
        if (allocation->memory != NULL) {
            return true;
        }
    }
    pool_t *pool = NULL;
    if (!add_pool(resources, bytes, &pool)) {
        return false;
    }
    if (pool != NULL) {
        allocation_take_from(allocation, resources, pool, bytes);
    }
    return true;
}
