#include "memory/pool.h"

#include "support/address_space.h"
#include "support/array.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

enum {
    ALLOCATION_ALIGNMENT = 256,
    LEAST_POOL_BYTES = 1 << 20,
    SMALL_POOL_BYTES = 2 << 20,
    FEW_ALLOCATIONS = 32
};

static bool free_on_gpu(resources_t *resources)
{
    bool ok = true;
    const pool_t *pool;
    SLIST_FOREACH (pool, &resources->pools->all, link) {
        if (pool->resources == resources && !pool->is_in_use) {
            ok &= gpu_free(pool->source, pool->memory);
        }
    }
    for (memory_kind_t kind = 0; kind < MEMORY_KINDS; kind++) {
        ok &= spares_free(&resources->spares[kind]);
    }
    return ok;
}

bool pools_free_on_gpus(pools_t *pools)
{
    bool ok = true;
    resources_t *resources;
    SLIST_FOREACH (resources, &pools->resources, link) {
        if (resources->gpu != NULL && gpu_is_alive(resources->gpu)) {
            ok &= IN_CONTEXT(resources->gpu, free_on_gpu(resources));
        }
    }
    return ok;
}

static void forget_pool(pool_t *pool)
{
    if (pool->resources->gpu == NULL) {
        free_unless_in_use(pool->memory, pool->is_in_use);
    }
    free(pool);
}

void pools_release(pools_t *pools)
{
    while (!SLIST_EMPTY(&pools->all)) {
        pool_t *pool = SLIST_FIRST(&pools->all);
        SLIST_REMOVE_HEAD(&pools->all, link);
        forget_pool(pool);
    }
    while (!SLIST_EMPTY(&pools->resources)) {
        resources_t *resources = SLIST_FIRST(&pools->resources);
        SLIST_REMOVE_HEAD(&pools->resources, link);
        for (memory_kind_t kind = 0; kind < MEMORY_KINDS; kind++) {
            spares_forget(&resources->spares[kind]);
        }
        free(resources);
    }
}

static resources_t *add_resources(pools_t *pools, gpu_t *gpu)
{
    resources_t *resources = allocate(1, sizeof *resources);
    if (resources == NULL) {
        return NULL;
    }
    *resources = (resources_t){pools, gpu, .id = ++pools->last_id};
    for (memory_kind_t kind = 0; kind < MEMORY_KINDS; kind++) {
        resources->spares[kind] =
            (spares_t){.gpu = gpu, .kind = kind, .may_substitute = pools->may_substitute};
    }
    SLIST_INSERT_HEAD(&pools->resources, resources, link);
    return resources;
}

resources_t *resources_of(pools_t *pools, gpu_t *gpu)
{
    pthread_mutex_lock(&pools->lock);
    resources_t *resources = SLIST_FIRST(&pools->resources);
    while (resources != NULL && resources->gpu != gpu) {
        resources = SLIST_NEXT(resources, link);
    }
    if (resources == NULL) {
        resources = add_resources(pools, gpu);
    }
    pthread_mutex_unlock(&pools->lock);
    return resources;
}

/* With the lock held. */
static void add_pool(resources_t *resources, pool_t *pool, char *memory, size_t bytes)
{
    pools_t *pools = resources->pools;
    pool->resources = resources;
    pool->id = ++pools->last_id;
    pool->memory = memory;
    pool->bytes = bytes;
    TAILQ_INIT(&pool->allocations);
    SLIST_INSERT_HEAD(&pools->all, pool, link);
}

pool_t *pool_create(resources_t *resources, char *memory, size_t bytes)
{
    pools_t *pools = resources->pools;
    pool_t *pool = allocate(1, sizeof *pool);
    if (pool != NULL) {
        pool->source = SOURCE_DEVICE;
        pthread_mutex_lock(&pools->lock);
        add_pool(resources, pool, memory, bytes);
        pthread_mutex_unlock(&pools->lock);
    }
    return pool;
}

/* A call that does not fit a smaller pool takes its memory outside it, for as long as it runs. */
static bool obtain_what_there_is(spares_t *spares, block_t *block)
{
    for (; block->bytes / 2 >= LEAST_POOL_BYTES;
         block->bytes = round_up(block->bytes / 2, ALLOCATION_ALIGNMENT)) {
        const bool is_affordable = spares->gpu != NULL || address_space_can_spare(block->bytes);
        if (is_affordable && block_obtain(spares, block)) {
            return true;
        }
        LOG(VERBOSE_START, "a pool of %s cannot be had", format_bytes((double)block->bytes).text);
        if (spares->gpu != NULL && !spares->may_substitute) {
            return false;
        }
    }
    return block_obtain(spares, block);
}

static void log_pool(const pool_t *pool)
{
    static const char *const sources[] = {
        [SOURCE_DEVICE] = "GPU", [SOURCE_PINNED] = "pinned", [SOURCE_MANAGED] = "managed"};
    LOG(VERBOSE_START, "made a pool of %s of %s memory", format_bytes((double)pool->bytes).text,
        pool->resources->gpu != NULL ? sources[pool->source] : "host");
}

/* With the lock held: the pool in that place, which is made if there is none. NULL on failure. */
static pool_t *pool_in(pool_t **place, resources_t *resources, memory_kind_t kind, size_t bytes)
{
    if (*place != NULL) {
        return *place;
    }
    block_t block = {.bytes = round_up(bytes, ALLOCATION_ALIGNMENT)};
    pool_t *pool = allocate(1, sizeof *pool);
    if (pool == NULL || !obtain_what_there_is(&resources->spares[kind], &block)) {
        free(pool);
        return NULL;
    }
    pool->source = block.source;
    pool->is_substitute = block.source != (memory_source_t)kind;
    add_pool(resources, pool, block.memory, block.bytes);
    log_pool(pool);
    *place = pool;
    return pool;
}

static pool_t *current_pool(resources_t *resources, memory_kind_t kind)
{
    return pool_in(&resources->current[kind], resources, kind, resources->pools->pool_bytes);
}

static pool_t *small_pinned_pool(resources_t *resources)
{
    return pool_in(&resources->small_pinned, resources, MEMORY_PINNED,
                   MIN(resources->pools->pool_bytes, SMALL_POOL_BYTES));
}

pool_t *resources_pool(resources_t *resources, memory_kind_t kind)
{
    pthread_mutex_lock(&resources->pools->lock);
    pool_t *pool = current_pool(resources, kind);
    pthread_mutex_unlock(&resources->pools->lock);
    return pool;
}

/* With the lock held. A GPU that is too full now may not be when a call needs the pool. */
static void make_device_pool_if_whole(resources_t *resources)
{
    const size_t bytes = round_up(resources->pools->pool_bytes, ALLOCATION_ALIGNMENT);
    pool_t *pool = allocate(1, sizeof *pool);
    void *memory;
    if (pool == NULL || !gpu_allocate(SOURCE_DEVICE, bytes, &memory)) {
        LOG(VERBOSE_START, "the GPU's pool is left to the first call that needs it: %s",
            error_cause());
        free(pool);
        return;
    }
    pool->source = SOURCE_DEVICE;
    add_pool(resources, pool, memory, bytes);
    log_pool(pool);
    resources->current[MEMORY_LOCAL] = pool;
}

pool_t *resources_warm_up(resources_t *resources)
{
    pthread_mutex_lock(&resources->pools->lock);
    if (resources->current[MEMORY_LOCAL] == NULL) {
        make_device_pool_if_whole(resources);
    }
    (void)small_pinned_pool(
        resources); /* a call that needs it tries again, and reports the failure */
    pool_t *pool = resources->current[MEMORY_LOCAL];
    pthread_mutex_unlock(&resources->pools->lock);
    return pool;
}

const char *resources_shortage(const resources_t *resources)
{
    if (resources->spares[MEMORY_LOCAL].has_substituted) {
        return "the GPU's memory ran out";
    }
    return resources->spares[MEMORY_PINNED].has_substituted ? "pinned memory ran out" : NULL;
}

bool resources_trim(resources_t *resources)
{
    bool ok = true;
    pthread_mutex_lock(&resources->pools->lock);
    for (memory_kind_t kind = 0; kind < MEMORY_KINDS; kind++) {
        ok &= spares_trim(&resources->spares[kind], resources->pools->pool_bytes);
    }
    pthread_mutex_unlock(&resources->pools->lock);
    return ok;
}

/* Takes the first gap that is large enough, after `previous`, or from the start if that is NULL. */
static bool take_gap_after(pool_t *pool, allocation_t *previous, allocation_t *allocation)
{
    char *gap = previous != NULL ? previous->memory + previous->bytes : pool->memory;
    allocation_t *next =
        previous != NULL ? TAILQ_NEXT(previous, link) : TAILQ_FIRST(&pool->allocations);
    while (next != NULL && (size_t)(next->memory - gap) < allocation->bytes) {
        gap = next->memory + next->bytes;
        next = TAILQ_NEXT(next, link);
    }
    if (next != NULL) {
        TAILQ_INSERT_BEFORE(next, allocation, link);
    } else if ((size_t)(pool->memory + pool->bytes - gap) >= allocation->bytes) {
        TAILQ_INSERT_TAIL(&pool->allocations, allocation, link);
    } else {
        return false;
    }
    allocation->memory = gap;
    allocation->pool = pool;
    pool->latest = allocation;
    pool->allocation_count++;
    return true;
}

/*
 * First fit, so that a few allocations keep reusing the same, cached, memory. Among many, a search
 * goes on from the latest, and one that has failed is not repeated, or each would pass all others.
 */
static void take_from_pool(pool_t *pool, allocation_t *allocation)
{
    if (pool->refused_bytes != 0 && allocation->bytes >= pool->refused_bytes) {
        return;
    }
    if (pool->allocation_count > FEW_ALLOCATIONS &&
        take_gap_after(pool, pool->latest, allocation)) {
        return;
    }
    if (!take_gap_after(pool, NULL, allocation)) {
        pool->refused_bytes = allocation->bytes;
    }
}

static void return_to_pool(pool_t *pool, allocation_t *allocation)
{
    if (pool->latest == allocation) {
        pool->latest = TAILQ_PREV(allocation, allocations, link);
    }
    TAILQ_REMOVE(&pool->allocations, allocation, link);
    pool->allocation_count--;
    pool->refused_bytes = 0;
}

static allocation_t wanted(resources_t *resources, memory_kind_t kind, size_t bytes)
{
    return (allocation_t){
        .bytes = round_up(bytes, ALLOCATION_ALIGNMENT), .resources = resources, .kind = kind};
}

/* With the lock held. The allocation stays empty if the pools have no room. */
static bool take_from_pools(allocation_t *allocation)
{
    resources_t *resources = allocation->resources;
    if (resources->gpu != NULL && allocation->kind == MEMORY_PINNED &&
        allocation->bytes <= SMALL_POOL_BYTES / 2) {
        pool_t *small = small_pinned_pool(resources);
        if (small == NULL) {
            return false;
        }
        take_from_pool(small, allocation);
    }
    if (allocation->memory != NULL) {
        return true;
    }
    pool_t *pool = current_pool(resources, allocation->kind);
    if (pool == NULL) {
        return false;
    }
    take_from_pool(pool, allocation);
    return true;
}

bool allocation_take(allocation_t *allocation, resources_t *resources, memory_kind_t kind,
                     size_t bytes, bool urgent)
{
    *allocation = wanted(resources, kind, bytes);
    if (bytes == 0) {
        return true;
    }
    if (allocation->bytes <= resources->pools->pool_bytes) {
        pthread_mutex_lock(&resources->pools->lock);
        const bool has_pool = take_from_pools(allocation);
        pthread_mutex_unlock(&resources->pools->lock);
        if (!has_pool) {
            return false;
        }
    }
    if (allocation->memory != NULL || !urgent) {
        return true;
    }
    return allocation_take_apart(allocation, resources, kind, bytes);
}

void allocation_take_from(allocation_t *allocation, resources_t *resources, pool_t *pool,
                          size_t bytes)
{
    *allocation = wanted(resources, MEMORY_LOCAL, bytes);
    pthread_mutex_lock(&resources->pools->lock);
    take_from_pool(pool, allocation);
    pthread_mutex_unlock(&resources->pools->lock);
}

bool allocation_take_apart(allocation_t *allocation, resources_t *resources, memory_kind_t kind,
                           size_t bytes)
{
    *allocation = wanted(resources, kind, bytes);
    if (bytes == 0) {
        return true;
    }
    pthread_mutex_lock(&resources->pools->lock);
    allocation->block = spares_take(&resources->spares[kind], allocation->bytes);
    pthread_mutex_unlock(&resources->pools->lock);
    if (allocation->block == NULL) {
        return false;
    }
    allocation->memory = allocation->block->memory;
    return true;
}

bool allocation_is_on_device(const allocation_t *allocation)
{
    if (allocation->memory == NULL || allocation->resources->gpu == NULL ||
        allocation->kind != MEMORY_LOCAL) {
        return false;
    }
    return allocation->pool != NULL ? !allocation->pool->is_substitute
                                    : allocation->block->source == SOURCE_DEVICE;
}

void allocation_return(allocation_t *allocation)
{
    if (allocation->memory == NULL) {
        return;
    }
    pthread_mutex_lock(&allocation->resources->pools->lock);
    if (allocation->pool != NULL) {
        return_to_pool(allocation->pool, allocation);
        allocation->resources->pools->returns++;
    } else {
        spares_keep(&allocation->resources->spares[allocation->kind], allocation->block);
    }
    pthread_mutex_unlock(&allocation->resources->pools->lock);
    *allocation = (allocation_t){0};
}

void allocation_abandon(allocation_t *allocation)
{
    if (allocation->pool != NULL) {
        allocation->pool->is_in_use = true;
        allocation_return(allocation);
        return;
    }
    free_unless_in_use(allocation->block, true);
    *allocation = (allocation_t){0};
}
