#include "transport/registration.h"

#include "support/array.h"
#include "support/error.h"

enum {
    PROBE_BYTES = 256
};

typedef struct {
    uint64_t pool;
    ucp_mem_h handle;
} registration_t;

typedef struct {
    const gpu_t *gpu;
    const char *obstacle;
} probe_t;

static ARRAY(registration_t) registrations;
static ARRAY(probe_t) probes;

ucp_mem_h registration_of(const pool_t *pool)
{
    ARRAY_FOR_EACH (known, registrations) {
        if (known->pool == pool->id) {
            return known->handle;
        }
    }
    if (!ARRAY_PUSH(registrations, (registration_t){pool->id, NULL})) {
        return NULL;
    }
    ucp_mem_h handle;
    if (!worker_register(pool->memory, pool->bytes, &handle)) {
        return NULL;
    }
    registrations.items[registrations.count - 1].handle = handle;
    return handle;
}

static bool probe(gpu_t *gpu, const char **obstacle)
{
    if (!worker_supports_cuda()) {
        *obstacle = "UCX has no CUDA support";
        return true;
    }
    /* UCX does not notice a context's end, and would go on using its handles and mappings. */
    if (gpu_has_predecessor(gpu)) {
        *obstacle = "the device was reset, or has another context";
        return true;
    }
    resources_t *resources = resources_of(gpu);
    const pool_t *pool = resources != NULL ? resources_pool(resources, MEMORY_NEAR) : NULL;
    if (pool == NULL) {
        return false;
    }
    const bool recognised = worker_recognises_cuda(pool->memory, PROBE_BYTES);
    *obstacle = recognised ? NULL : "UCX cannot tell GPU memory, probably for want of libcudart";
    return true;
}

bool find_obstacle_to_ucx(gpu_t *gpu, const char **obstacle)
{
    ARRAY_FOR_EACH (known, probes) {
        if (known->gpu == gpu) {
            *obstacle = known->obstacle;
            return true;
        }
    }
    if (!probe(gpu, obstacle)) {
        return false;
    }
    (void)ARRAY_PUSH(probes, (probe_t){gpu, *obstacle}); /* without memory, it is probed again */
    return true;
}

void registrations_stop(void)
{
    ARRAY_FOR_EACH (registration, registrations) {
        if (registration->handle != NULL && !worker.has_orphans) {
            (void)ucp_mem_unmap(worker.context, registration->handle); /* the worker goes anyway */
        }
    }
    ARRAY_CLEAR(registrations);
    ARRAY_CLEAR(probes);
}
