#include "driver/pools.h"

#include "common/machine.h"
#include "driver/access.h"
#include "driver/call.h"
#include "driver/devices.h"

#include <string.h>

/* ENTER for a call on a pool. Also declares `found`. */
#define ENTER_POOL(handle) \
    ENTER(NEEDS_INIT);     \
    pool_t *found;         \
    TRY(pool_find(handle, &found))

static CUmemoryPool default_pools[MAX_BOARDS];
static CUmemoryPool chosen_pools[MAX_BOARDS]; /* by cuDeviceSetMemPool */

static CUresult pool_create(CUdevice device, size_t limit, CUmemoryPool *handle)
{
    pool_t *pool = object_create(OBJECT_POOL, sizeof *pool, NULL);
    REQUIRE(pool != NULL, CUDA_ERROR_OUT_OF_MEMORY);
    pool->device = device;
    pool->grants = (grants_t){1U << device, 1U << device};
    pool->limit = limit != 0 ? limit : BOARD_MEMORY_BYTES;
    for (size_t i = 0; i < COUNT_OF(pool->reuse); i++) {
        pool->reuse[i] = true;
    }
    *handle = pool->object.handle;
    return CUDA_SUCCESS;
}

static void drop_if_unused(pool_t *pool)
{
    if (pool->destroyed && pool->reserved.current == 0) {
        object_destroy(&pool->object);
    }
}

CUresult pool_find(CUmemoryPool handle, pool_t **pool)
{
    *pool = object_find(OBJECT_POOL, handle);
    REQUIRE_VALID(*pool != NULL && !(*pool)->destroyed);
    return CUDA_SUCCESS;
}

static void raise_gauge(gauge_t *gauge, size_t bytes)
{
    gauge->current += bytes;
    gauge->high = gauge->current > gauge->high ? gauge->current : gauge->high;
}

CUresult pool_allocate(pool_t *pool, size_t size, allocation_t **allocation)
{
    REQUIRE(size <= pool->limit - pool->reserved.current, CUDA_ERROR_OUT_OF_MEMORY);
    const allocation_t model = {
        .kind = MEMORY_POOLED, .device = pool->device, .size = size, .pool = pool};
    TRY(memory_create(model, allocation));
    raise_gauge(&pool->used, size);
    raise_gauge(&pool->reserved, size);
    return CUDA_SUCCESS;
}

void pool_begin_free(allocation_t *allocation)
{
    allocation->freed = true;
    if (allocation->pool != NULL) {
        allocation->pool->used.current -= allocation->size;
    }
    count_call();
}

void pool_finish_free(allocation_t *allocation)
{
    if (allocation->pool != NULL) {
        allocation->pool->reserved.current -= allocation->size;
        drop_if_unused(allocation->pool);
    }
    memory_release_now(allocation);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *poolProps)
{
    ENTER(NEEDS_INIT);
    REQUIRE_VALID(pool != NULL && poolProps != NULL);
    TRY(properties_check(poolProps->allocType, poolProps->handleTypes, &poolProps->location));
    REQUIRE(location_processor(&poolProps->location) != THE_HOST, CUDA_ERROR_NOT_SUPPORTED);
#if CUDA_VERSION >= 12020
    return pool_create(poolProps->location.id, poolProps->maxSize, pool);
#else
    return pool_create(poolProps->location.id, 0, pool);
#endif
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    ENTER_POOL(pool);
    REQUIRE_VALID(pool != default_pools[found->device]);
    if (chosen_pools[found->device] == pool) {
        chosen_pools[found->device] = NULL;
    }
    found->destroyed = true;
    drop_if_unused(found);
    count_call();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool_out, CUdevice dev)
{
    ENTER(NEEDS_INIT);
    REQUIRE_VALID(pool_out != NULL);
    TRY(device_check(dev));
    if (default_pools[dev] == NULL) {
        TRY(pool_create(dev, 0, &default_pools[dev]));
    }
    *pool_out = default_pools[dev];
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice dev)
{
    ENTER(NEEDS_INIT);
    TRY(cuDeviceGetDefaultMemPool(pool, dev));
    *pool = chosen_pools[dev] != NULL ? chosen_pools[dev] : *pool;
    return CUDA_SUCCESS;
}

CUresult cuDeviceSetMemPool(CUdevice dev, CUmemoryPool pool)
{
    ENTER_POOL(pool);
    REQUIRE_VALID(found->device == dev);
    chosen_pools[dev] = pool;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *map, size_t count)
{
    ENTER_POOL(pool);
    grants_t grants = found->grants;
    TRY(grants_update(&grants, found->device, map, count));
    REQUIRE(grants_of(grants, found->device) == ACCESS_WRITE, CUDA_ERROR_INVALID_DEVICE);
    found->grants = grants;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAccess(CUmemAccess_flags *flags, CUmemoryPool memPool, CUmemLocation *location)
{
    ENTER_POOL(memPool);
    REQUIRE_VALID(flags != NULL);
    TRY(location_check(location));
    *flags = grants_of(found->grants, location_processor(location));
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t minBytesToKeep)
{
    ENTER_POOL(pool);
    (void)minBytesToKeep;
    return CUDA_SUCCESS;
}

typedef struct {
    void *value; /* NULL for an unknown attribute */
    size_t size;
    gauge_t *gauge; /* that it is part of */
} attribute_t;

#define ATTRIBUTE(member, gauge) ((attribute_t){&(member), sizeof(member), gauge})

static attribute_t attribute_of(pool_t *pool, CUmemPool_attribute name)
{
    switch (name) {
    case CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES:
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC:
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES:
        return ATTRIBUTE(pool->reuse[name], NULL);
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
        return ATTRIBUTE(pool->release_threshold, NULL);
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
        return ATTRIBUTE(pool->reserved.current, &pool->reserved);
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
        return ATTRIBUTE(pool->reserved.high, &pool->reserved);
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
        return ATTRIBUTE(pool->used.current, &pool->used);
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
        return ATTRIBUTE(pool->used.high, &pool->used);
    default:
        return (attribute_t){0};
    }
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void *value)
{
    ENTER_POOL(pool);
    const attribute_t attribute = attribute_of(found, attr);
    REQUIRE_VALID(attribute.value != NULL && value != NULL);
    memcpy(value, attribute.value, attribute.size);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void *value)
{
    ENTER_POOL(pool);
    const attribute_t attribute = attribute_of(found, attr);
    REQUIRE_VALID(attribute.value != NULL && value != NULL);
    gauge_t *gauge = attribute.gauge;
    if (gauge == NULL) {
        memcpy(attribute.value, value, attribute.size);
        return CUDA_SUCCESS;
    }
    /* All that may be done to a gauge is to reset its high-water mark. */
    REQUIRE_VALID(attribute.value == &gauge->high && *(const cuuint64_t *)value == 0);
    gauge->high = gauge->current;
    return CUDA_SUCCESS;
}
