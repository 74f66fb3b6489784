#include "memory/pool.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

#include "support/array.h"
#include "support/error.h"

enum {
    ALLOCATION_ALIGNMENT = 256
};

typedef struct pool_state {
    pool_t pool;                          /* first, so that it leads here */
    TAILQ_HEAD(, allocation) allocations; /* by address */
    size_t abandoned_bytes;
    bool is_exported;
    ipc_handle_t handle;
    SLIST_ENTRY(pool_state) link;
} pool_state_t;

struct resources {
    gpu_t *gpu;
    uint64_t id;
    pool_state_t *current[MEMORY_KINDS];
    SLIST_HEAD(, pool_state) pools; /* those, and the ones that they have replaced */
    spares_t spares[MEMORY_KINDS];
    SLIST_ENTRY(resources) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static SLIST_HEAD(, resources) all_resources;
static size_t pool_bytes;
static uint64_t last_id;
static _Atomic uint64_t returns;

void pools_configure(size_t bytes)
{
    pool_bytes = round_up(bytes, ALLOCATION_ALIGNMENT);
}

/* A GPU's memory goes with its context, and what was abandoned may still be in use. */
static void forget_pool(const resources_t *resources, pool_state_t *state)
{
    if (resources->gpu == NULL && state->abandoned_bytes == 0) {
        free(state->pool.memory);
    }
    while (!TAILQ_EMPTY(&state->allocations)) {
        allocation_t *allocation = TAILQ_FIRST(&state->allocations);
        TAILQ_REMOVE(&state->allocations, allocation, link);
        if (allocation->resources == NULL) {
            free(allocation); /* it only marked an abandoned place */
        }
    }
    free(state);
}

void pools_release(void)
{
    while (!SLIST_EMPTY(&all_resources)) {
        resources_t *resources = SLIST_FIRST(&all_resources);
        SLIST_REMOVE_HEAD(&all_resources, link);
        while (!SLIST_EMPTY(&resources->pools)) {
            pool_state_t *state = SLIST_FIRST(&resources->pools);
            SLIST_REMOVE_HEAD(&resources->pools, link);
            forget_pool(resources, state);
        }
        for (memory_kind_t kind = 0; kind < MEMORY_KINDS; kind++) {
            spares_forget(&resources->spares[kind]);
        }
        free(resources);
    }
    gpu_forget_all();
}

static resources_t *add_resources(gpu_t *gpu)
{
    resources_t *resources = allocate(1, sizeof *resources);
    if (resources == NULL) {
        return NULL;
    }
    *resources = (resources_t){.gpu = gpu, .id = ++last_id};
    for (memory_kind_t kind = 0; kind < MEMORY_KINDS; kind++) {
        resources->spares[kind] = (spares_t){.gpu = gpu, .kind = kind};
    }
    SLIST_INSERT_HEAD(&all_resources, resources, link);
    return resources;
}

resources_t *resources_of(gpu_t *gpu)
{
    pthread_mutex_lock(&lock);
    resources_t *resources = SLIST_FIRST(&all_resources);
    while (resources != NULL && resources->gpu != gpu) {
        resources = SLIST_NEXT(resources, link);
    }
    if (resources == NULL) {
        resources = add_resources(gpu);
    }
    pthread_mutex_unlock(&lock);
    return resources;
}

uint64_t resources_id(const resources_t *resources)
{
    return resources->id;
}

/* With the lock held. NULL on failure. */
static pool_state_t *current_pool(resources_t *resources, memory_kind_t kind)
{
    if (resources->current[kind] != NULL) {
        return resources->current[kind];
    }
    pool_state_t *state = allocate(1, sizeof *state);
    char *memory;
    if (state == NULL || !memory_obtain(resources->gpu, kind, pool_bytes, &memory)) {
        free(state);
        return NULL;
    }
    state->pool = (pool_t){++last_id, memory, pool_bytes};
    TAILQ_INIT(&state->allocations);
    SLIST_INSERT_HEAD(&resources->pools, state, link);
    resources->current[kind] = state;
    return state;
}

pool_t *resources_pool(resources_t *resources, memory_kind_t kind)
{
    pthread_mutex_lock(&lock);
    pool_state_t *state = current_pool(resources, kind);
    pthread_mutex_unlock(&lock);
    return (pool_t *)state;
}

bool resources_trim(resources_t *resources)
{
    bool ok = true;
    pthread_mutex_lock(&lock);
    for (memory_kind_t kind = 0; kind < MEMORY_KINDS; kind++) {
        ok &= spares_trim(&resources->spares[kind], pool_bytes);
    }
    pthread_mutex_unlock(&lock);
    return ok;
}

const ipc_handle_t *pool_ipc_handle(pool_t *pool)
{
    pool_state_t *state = (pool_state_t *)pool;
    if (!state->is_exported) {
        ipc_export(pool->memory, &state->handle);
        state->is_exported = true;
    }
    return &state->handle;
}

/* First fit: the few allocations that are out at a time keep reusing the same, cached, memory. */
static void take_from_pool(pool_state_t *state, allocation_t *allocation)
{
    char *gap = state->pool.memory;
    allocation_t *next = TAILQ_FIRST(&state->allocations);
    while (next != NULL && (size_t)(next->memory - gap) < allocation->bytes) {
        gap = next->memory + next->bytes;
        next = TAILQ_NEXT(next, link);
    }
    if (next != NULL) {
        TAILQ_INSERT_BEFORE(next, allocation, link);
    } else if ((size_t)(state->pool.memory + state->pool.bytes - gap) >= allocation->bytes) {
        TAILQ_INSERT_TAIL(&state->allocations, allocation, link);
    } else {
        return;
    }
    allocation->memory = gap;
    allocation->pool = &state->pool;
}

static allocation_t wanted(resources_t *resources, memory_kind_t kind, size_t bytes)
{
    return (allocation_t){
        .bytes = round_up(bytes, ALLOCATION_ALIGNMENT), .resources = resources, .kind = kind};
}

bool allocation_take(allocation_t *allocation, resources_t *resources, memory_kind_t kind,
                     size_t bytes, bool urgent)
{
    *allocation = wanted(resources, kind, bytes);
    if (bytes == 0) {
        return true;
    }
    if (allocation->bytes <= pool_bytes) {
        pthread_mutex_lock(&lock);
        pool_state_t *state = current_pool(resources, kind);
        if (state != NULL) {
            take_from_pool(state, allocation);
        }
        pthread_mutex_unlock(&lock);
        if (state == NULL) {
            return false;
        }
    }
    return allocation->memory != NULL || !urgent ||
           allocation_take_apart(allocation, resources, kind, bytes);
}

bool allocation_take_apart(allocation_t *allocation, resources_t *resources, memory_kind_t kind,
                           size_t bytes)
{
    *allocation = wanted(resources, kind, bytes);
    if (bytes == 0) {
        return true;
    }
    pthread_mutex_lock(&lock);
    allocation->block = spares_take(&resources->spares[kind], allocation->bytes);
    pthread_mutex_unlock(&lock);
    if (allocation->block == NULL) {
        return false;
    }
    allocation->memory = allocation->block->memory;
    return true;
}

void allocation_return(allocation_t *allocation)
{
    if (allocation->memory == NULL) {
        return;
    }
    pthread_mutex_lock(&lock);
    if (allocation->pool != NULL) {
        TAILQ_REMOVE(&((pool_state_t *)allocation->pool)->allocations, allocation, link);
        returns++;
    } else {
        spares_keep(&allocation->resources->spares[allocation->kind], allocation->block);
    }
    pthread_mutex_unlock(&lock);
    *allocation = (allocation_t){0};
}

/* A marker keeps the place taken. A pool that has lost too much that way is replaced. */
static void abandon_in_pool(allocation_t *allocation)
{
    pool_state_t *state = (pool_state_t *)allocation->pool;
    allocation_t *marker = malloc(sizeof *marker);
    if (marker != NULL) {
        *marker = (allocation_t){.memory = allocation->memory, .bytes = allocation->bytes};
        TAILQ_INSERT_BEFORE(allocation, marker, link);
    }
    TAILQ_REMOVE(&state->allocations, allocation, link);
    state->abandoned_bytes += allocation->bytes;

    pool_state_t **current = &allocation->resources->current[allocation->kind];
    if (*current == state && (marker == NULL || state->abandoned_bytes > pool_bytes / 16)) {
        *current = NULL;
        returns++;
    }
}

void allocation_abandon(allocation_t *allocation)
{
    if (allocation->pool != NULL) {
        assert(allocation->memory != NULL);
        pthread_mutex_lock(&lock);
        abandon_in_pool(allocation);
        pthread_mutex_unlock(&lock);
    }
    free(allocation->block);
    *allocation = (allocation_t){0};
}

uint64_t allocations_returned(void)
{
    return returns;
}
