#include "transport/mapping.h"

#include <assert.h>

#include "support/error.h"
#include "support/log.h"
#include "transport/nonce.h"

typedef struct {
    uint64_t process; /* of the pool's owner */
    uint64_t writer, pool;
    uint64_t state;
} verdict_t;

typedef struct {
    uint64_t process, resources;
} ended_context_t;

static mapping_t *find(const mappings_t *mappings, uint64_t writer, uint64_t pool)
{
    ARRAY_FOR_EACH (mapping, *mappings) {
        if (mapping->writer == writer && mapping->pool == pool) {
            return mapping;
        }
    }
    return NULL;
}

/* UCX would reach the peer's GPU by the same means, so a failure closes the direct path too. */
static void note_outcome(endpoint_t *endpoint, mapping_state_t state)
{
    if (state == MAPPING_PROVEN) {
        endpoint->has_proven_mapping = true;
    } else if (state == MAPPING_LOSES_STORES) {
        endpoint->loses_stores = true;
        endpoint->why_unmappable =
            "stores to a peer's GPU are lost: check the IOMMU and the PCIe switches' ACS";
    } else if (state == MAPPING_REFUSED && endpoint->why_unmappable == NULL) {
        endpoint->why_unmappable = "CUDA IPC failed with a peer";
    }
}

/* CUDA may not be called from UCX's callback, nor may anything be sent. */
static void on_proof(worker_t *worker, const void *control)
{
    worker->has_lost_message |= !ARRAY_PUSH(worker->proofs, *(const proof_t *)control);
}

static void on_verdict(worker_t *worker, const void *control)
{
    const verdict_t *verdict = control;
    endpoint_t *endpoint = worker_endpoint(worker, verdict->process);
    mapping_t *import =
        endpoint != NULL ? find(&endpoint->imports, verdict->writer, verdict->pool) : NULL;
    if (import != NULL && import->state == MAPPING_UNPROVEN) {
        import->state = (mapping_state_t)verdict->state;
        note_outcome(endpoint, import->state);
        if (import->state != MAPPING_PROVEN) {
            worker->has_useless_imports = true;
        }
    }
}

static void drop_where(mappings_t *mappings, uint64_t writer, uint64_t owner)
{
    for (int i = mappings->count - 1; i >= 0; i--) {
        if (mappings->items[i].writer == writer || mappings->items[i].owner == owner) {
            mappings->items[i] = mappings->items[--mappings->count];
        }
    }
}

static void on_context_ended(worker_t *worker, const void *control)
{
    const ended_context_t *ended = control;
    endpoint_t *endpoint = worker_endpoint(worker, ended->process);
    if (endpoint == NULL) {
        return;
    }
    drop_where(&endpoint->exports, ended->resources, 0);
    ARRAY_FOR_EACH (import, endpoint->imports) {
        if (import->owner == ended->resources) {
            import->state = MAPPING_ENDED;
            worker->has_useless_imports = true;
        }
    }
}

bool mappings_start(worker_t *worker, pools_t *pools)
{
    worker->pools = pools;
    return worker_on_control(worker, AM_PROOF, on_proof) &&
           worker_on_control(worker, AM_VERDICT, on_verdict) &&
           worker_on_control(worker, AM_CONTEXT_ENDED, on_context_ended);
}

bool mapping_open(endpoint_t *endpoint, int rank, resources_t *resources, const arrival_t *arrival)
{
    if (find(&endpoint->imports, resources->id, arrival->pool) != NULL) {
        return true;
    }
    const mapping_t wanted = {resources->id, arrival->pool, arrival->resources, MAPPING_UNPROVEN,
                              .gpu = resources->gpu};
    if (!ARRAY_PUSH(endpoint->imports, wanted)) {
        return FAIL("out of host memory for a mapping");
    }
    mapping_t *import = ARRAY_LAST(endpoint->imports);
    assert(import != NULL);
    proof_t proof = {endpoint->worker->process, resources->id, arrival->pool,
                     arrival->window_offset, .nonce = nonce_create()};
    import->address = ipc_import(&arrival->handle);
    proof.is_open = import->address != NULL &&
                    nonce_store(resources, import->address + proof.offset, proof.nonce);
    if (proof.is_open) {
        LOG(VERBOSE_START, "mapped the pool of rank %d", rank);
    } else {
        LOG(VERBOSE_START, "could not map the pool of rank %d: %s", rank, error_cause());
    }
    return control_send(endpoint, AM_PROOF, &proof, sizeof proof);
}

mapping_state_t mapping_of_import(const endpoint_t *endpoint, const resources_t *resources,
                                  uint64_t pool, char **address)
{
    const mapping_t *import = find(&endpoint->imports, resources->id, pool);
    assert(import != NULL);
    *address = import->address;
    return import->state;
}

mapping_state_t mapping_of_export(const endpoint_t *endpoint, uint64_t peer_resources,
                                  uint64_t pool)
{
    const mapping_t *export = find(&endpoint->exports, peer_resources, pool);
    return export != NULL ? export->state : MAPPING_UNPROVEN;
}

/* The window is still taken: its call waits for this verdict, or after a failure for the writer. */
static mapping_state_t judge(const pool_t *pool, const proof_t *proof)
{
    if (!proof->is_open) {
        return MAPPING_REFUSED;
    }
    gpu_t *gpu = pool->resources->gpu;
    bool has_come = false;
    if (!IN_CONTEXT(gpu, nonce_find(gpu, pool->memory + proof->offset, proof->nonce, &has_come))) {
        LOG(VERBOSE_START, "could not check a peer's mapping: %s", error_cause());
        return MAPPING_REFUSED;
    }
    return has_come ? MAPPING_PROVEN : MAPPING_LOSES_STORES;
}

static bool check_proof(worker_t *worker, const proof_t *proof)
{
    endpoint_t *endpoint = worker_endpoint(worker, proof->process);
    const pool_t *pool = pool_with_id(worker->pools, proof->pool);
    assert(endpoint != NULL && pool != NULL); /* it answers an arrival */
    if (endpoint->handle == NULL || pool->resources->has_ended) {
        return true; /* so has the call, with a failure */
    }
    const mapping_t export = {proof->writer, proof->pool, pool->resources->id,
                              .state = judge(pool, proof)};
    note_outcome(endpoint, export.state);
    /* A process of another job maps the pool anew for each connection. */
    mapping_t *known = find(&endpoint->exports, export.writer, export.pool);
    if (known != NULL) {
        *known = export;
    } else if (!ARRAY_PUSH(endpoint->exports, export)) {
        return FAIL("out of host memory for a mapping");
    }
    const verdict_t verdict = {worker->process, export.writer, export.pool, export.state};
    return control_send(endpoint, AM_VERDICT, &verdict, sizeof verdict);
}

bool mappings_check_proofs(worker_t *worker)
{
    while (worker->proofs.count > 0) {
        const proof_t proof = worker->proofs.items[--worker->proofs.count];
        if (!check_proof(worker, &proof)) {
            return false;
        }
    }
    return true;
}

/* Its own mappings have gone with it. */
static bool retire(worker_t *worker, resources_t *resources)
{
    resources->has_ended = true;
    const ended_context_t ended = {worker->process, resources->id};
    FOR_EACH_ENDPOINT (endpoint, worker) {
        const bool has_mappings = endpoint->imports.count + endpoint->exports.count > 0;
        drop_where(&endpoint->imports, resources->id, 0);
        drop_where(&endpoint->exports, 0, resources->id);
        if (has_mappings && endpoint->handle != NULL &&
            !control_send(endpoint, AM_CONTEXT_ENDED, &ended, sizeof ended)) {
            return false;
        }
    }
    return true;
}

/* A destroyed context's handle may not be used, but anyone may ask whose an address is. */
static bool retire_if_ended(worker_t *worker, const pool_t *pool)
{
    if (!pool->was_exported || pool->resources->has_ended) {
        return true;
    }
    location_t location;
    if (!gpu_locate(pool->memory, &location)) {
        return false;
    }
    return location.gpu == pool->resources->gpu || retire(worker, pool->resources);
}

bool mappings_retire_ended_contexts(worker_t *worker)
{
    /* New pools join at the head, and none leaves. */
    pthread_mutex_lock(&worker->pools->lock);
    const pool_t *pool = SLIST_FIRST(&worker->pools->all);
    pthread_mutex_unlock(&worker->pools->lock);
    for (; pool != NULL; pool = SLIST_NEXT(pool, link)) {
        if (!retire_if_ended(worker, pool)) {
            return false;
        }
    }
    return true;
}

void mappings_close_useless(worker_t *worker)
{
    worker->has_useless_imports = false;
    FOR_EACH_ENDPOINT (endpoint, worker) {
        mappings_t *imports = &endpoint->imports;
        for (int i = imports->count - 1; i >= 0; i--) {
            mapping_t *import = &imports->items[i];
            const bool is_useless =
                import->state != MAPPING_UNPROVEN && import->state != MAPPING_PROVEN;
            if (is_useless && import->address != NULL) {
                ipc_close(import->gpu, import->address);
                import->address = NULL;
            }
            if (import->state == MAPPING_ENDED) {
                *import = imports->items[--imports->count];
            }
        }
    }
}

void mappings_close_all(worker_t *worker)
{
    FOR_EACH_ENDPOINT (endpoint, worker) {
        ARRAY_FOR_EACH (import, endpoint->imports) {
            import->state = MAPPING_ENDED;
        }
    }
    mappings_close_useless(worker);
}
