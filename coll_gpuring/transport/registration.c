#include "transport/registration.h"

enum {
    PROBE_BYTES = 256
};

ucp_mem_h registration_of(worker_t *worker, pool_t *pool)
{
    ucp_mem_h handle;
    if (!pool->was_offered_to_nics && worker_register(worker, pool->memory, pool->bytes, &handle)) {
        pool->registration = handle;
    }
    pool->was_offered_to_nics = true;
    return pool->registration;
}

/* UCX takes device memory for host memory if its hooks into CUDA could not be loaded. */
static bool recognises_cuda(worker_t *worker, void *device_memory)
{
    ucp_mem_h memory;
    if (!worker_register(worker, device_memory, PROBE_BYTES, &memory)) {
        return false;
    }
    ucp_mem_attr_t attributes = {.field_mask = UCP_MEM_ATTR_FIELD_MEM_TYPE};
    const bool recognised =
        ucp_mem_query(memory, &attributes) == UCS_OK && attributes.mem_type == UCS_MEMORY_TYPE_CUDA;
    return ucp_mem_unmap(worker->context, memory) == UCS_OK && recognised;
}

bool probe_ucx(worker_t *worker, resources_t *resources)
{
    if (resources->is_probed) {
        return true;
    }
    if (!worker_supports_cuda(worker)) {
        resources->obstacle_to_ucx = "UCX has no CUDA support";
    } else if (gpu_has_predecessor(resources->gpu)) {
        /* UCX does not notice a context's end, and would go on using its handles and mappings. */
        resources->obstacle_to_ucx = "the device was reset, or has another context";
    } else {
        const pool_t *pool = resources_pool(resources, MEMORY_NEAR);
        if (pool == NULL) {
            return false;
        }
        if (pool->is_substitute) {
            resources->obstacle_to_ucx = resources_shortage(resources);
        } else if (!recognises_cuda(worker, pool->memory)) {
            resources->obstacle_to_ucx =
                "UCX cannot tell GPU memory, probably for want of libcudart";
        }
    }
    resources->is_probed = true;
    return true;
}

void registrations_release(worker_t *worker, const pools_t *pools)
{
    const pool_t *pool;
    SLIST_FOREACH (pool, &pools->all, link) {
        if (pool->registration != NULL && !worker->has_orphans) {
            (void)ucp_mem_unmap(worker->context, pool->registration); /* the worker goes anyway */
        }
    }
}
