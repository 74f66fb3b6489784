#include "transport/registration.h"

#include <assert.h>

#include "support/error.h"

/* A refusal only means another path, so UCX need not print it. */
static bool try_to_register(worker_t *worker, void *address, size_t bytes, ucp_mem_h *memory)
{
    ucx_hush();
    const bool registered = worker_register(worker, address, bytes, memory);
    ucx_unhush();
    return registered;
}

ucp_mem_h registration_of(worker_t *worker, pool_t *pool)
{
    ucp_mem_h handle;
    if (!pool->was_offered_to_nics && try_to_register(worker, pool->memory, pool->bytes, &handle)) {
        pool->registration = handle;
    }
    pool->was_offered_to_nics = true;
    return pool->registration;
}

bool nics_accept(worker_t *worker, resources_t *resources, void *address, size_t bytes)
{
    ucp_mem_h handle;
    if (!probe_ucx(worker, resources) || resources->obstacle_to_ucx != NULL ||
        !try_to_register(worker, address, bytes, &handle)) {
        return false;
    }
    return UCX(ucp_mem_unmap, worker->context, handle);
}

/* UCX takes device memory for host memory if its hooks into CUDA could not be loaded. */
static bool is_recognised_as_cuda(ucp_mem_h registration)
{
    ucp_mem_attr_t attributes = {.field_mask = UCP_MEM_ATTR_FIELD_MEM_TYPE};
    return ucx.ucp_mem_query(registration, &attributes) == UCS_OK &&
           attributes.mem_type == UCS_MEMORY_TYPE_CUDA;
}

/*
 * UCX passes over the NICs that cannot reach a GPU, and later stages their data in small copies.
 * Only the key tells: it begins with a bit for each memory domain that has the registration.
 */
static bool is_known_to_a_nic(const worker_t *worker, ucp_mem_h registration)
{
    void *key;
    size_t bytes;
    uint64_t domains = 0;
    if (ucx.ucp_rkey_pack(worker->context, registration, &key, &bytes) != UCS_OK) {
        return false;
    }
    memcpy(&domains, key, MIN(bytes, sizeof domains));
    ucx.ucp_rkey_buffer_release(key);
    return (domains & worker->rdma_domains) != 0;
}

static const char *obstacle_in_ucx(const worker_t *worker, const gpu_t *gpu)
{
    if (!worker_supports_cuda(worker)) {
        return "UCX has no CUDA support";
    }
    /* UCX does not notice a context's end, and would go on using its handles and mappings. */
    if (gpu_has_predecessor(gpu)) {
        return "the device was reset, or has another context";
    }
    if (worker->sole_gpu != NULL && worker->sole_gpu != gpu) {
        return "before 1.19, UCX serves one GPU per process";
    }
    return NULL;
}

static void probe_pool(worker_t *worker, resources_t *resources, pool_t *pool)
{
    if (pool->is_substitute) {
        resources->obstacle_to_ucx = resources_shortage(resources);
        return;
    }
    ucp_mem_h registration = registration_of(worker, pool);
    if (registration == NULL) {
        resources->obstacle_to_ucx = "a NIC or the driver refuses to register GPU memory";
    } else if (!is_recognised_as_cuda(registration)) {
        resources->obstacle_to_ucx = "UCX cannot tell GPU memory, probably for want of libcudart";
    } else if (worker->rdma_domains != 0 && !is_known_to_a_nic(worker, registration)) {
        resources->obstacle_to_nics = "the NICs have no GPUDirect RDMA: load nvidia_peermem";
    }
}

bool probe_ucx(worker_t *worker, resources_t *resources)
{
    assert(resources->gpu != NULL);
    if (resources->is_probed) {
        return true;
    }
    resources->obstacle_to_ucx = obstacle_in_ucx(worker, resources->gpu);
    if (resources->obstacle_to_ucx == NULL) {
        pool_t *pool = resources_pool(resources, MEMORY_LOCAL);
        if (pool == NULL) {
            return false;
        }
        probe_pool(worker, resources, pool);
    }
    if (resources->obstacle_to_ucx == NULL && !ucx_is_at_least(19)) {
        worker->sole_gpu = resources->gpu;
    }
    resources->is_probed = true;
    return true;
}

const char *obstacle_to_peer(const resources_t *resources, bool in_node)
{
    assert(resources->is_probed);
    return in_node || resources->obstacle_to_ucx != NULL ? resources->obstacle_to_ucx
                                                         : resources->obstacle_to_nics;
}

void registrations_release(worker_t *worker, const pools_t *pools)
{
    const pool_t *pool;
    SLIST_FOREACH (pool, &pools->all, link) {
        if (pool->registration != NULL && worker->abandoned_transfers == 0) {
            (void)ucx.ucp_mem_unmap(worker->context,
                                    pool->registration); /* the worker goes anyway */
        }
    }
}
