#include "transport/mapping.h"

#include <assert.h>
#include <unistd.h>

#include "support/clock.h"
#include "support/error.h"
#include "support/log.h"
#include "transport/nonce.h"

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

/* Returns whether there were any. */
static bool drop_where(mappings_t *mappings, uint64_t writer, uint64_t owner)
{
    const int count = mappings->count;
    for (int i = count - 1; i >= 0; i--) {
        if (mappings->items[i].writer == writer || mappings->items[i].owner == owner) {
            mappings->items[i] = mappings->items[--mappings->count];
        }
    }
    return mappings->count < count;
}

void mappings_note_ended_contexts(endpoint_t *endpoint)
{
    for (uint64_t ended; (ended = link_take_ended_context(endpoint->node_link)) != 0;) {
        (void)drop_where(&endpoint->exports, ended, 0);
        ARRAY_FOR_EACH (import, endpoint->imports) {
            if (import->owner == ended) {
                import->state = MAPPING_ENDED;
                endpoint->worker->has_useless_imports = true;
            }
        }
    }
}

/* NULL on failure, which a refusal of the driver's is not. */
static mapping_t *add_import(endpoint_t *endpoint, int rank, const resources_t *resources,
                             const remote_window_t *window)
{
    const mapping_t wanted = {resources->id, window->pool, window->resources, MAPPING_UNPROVEN,
                              .gpu = resources->gpu};
    if (!ARRAY_PUSH(endpoint->imports, wanted)) {
        return NULL;
    }
    mapping_t *import = ARRAY_LAST(endpoint->imports);
    assert(import != NULL);
    import->address = ipc_import(&window->handle);
    if (import->address != NULL) {
        LOG(VERBOSE_START, "mapped the pool of rank %d", rank);
    } else {
        LOG(VERBOSE_START, "could not map the pool of rank %d: %s", rank, error_cause());
    }
    return import;
}

static const mapping_t *import_once(endpoint_t *endpoint, int rank, const resources_t *resources,
                                    const remote_window_t *window)
{
    const mapping_t *import = find(&endpoint->imports, resources->id, window->pool);
    return import != NULL ? import : add_import(endpoint, rank, resources, window);
}

bool mapping_import(endpoint_t *endpoint, int rank, const resources_t *resources,
                    const remote_window_t *window)
{
    return import_once(endpoint, rank, resources, window) != NULL;
}

bool mapping_open(endpoint_t *endpoint, int rank, resources_t *resources,
                  const remote_window_t *window, uint64_t *trial)
{
    const mapping_t *import = import_once(endpoint, rank, resources, window);
    if (import == NULL) {
        return false;
    }
    if (import->state != MAPPING_UNPROVEN) {
        *trial = NO_TRIAL;
        return true;
    }
    *trial = TRIAL_FAILED;
    if (import->address == NULL) {
        return true;
    }
    const uint64_t nonce = MAX(nonce_create(), TRIAL_FAILED + 1);
    if (nonce_store(resources, import->address + window->offset, nonce)) {
        *trial = nonce;
    } else {
        LOG(VERBOSE_START, "could not store to the pool of rank %d: %s", rank, error_cause());
    }
    return true;
}

static mapping_state_t look_for_nonce(const trial_t *trial)
{
    if (trial->nonce == TRIAL_FAILED) {
        return MAPPING_REFUSED;
    }
    const pool_t *pool = trial->pool;
    bool has_come = false;
    if (!nonce_find(pool->resources->gpu, pool->memory + trial->offset, trial->nonce, &has_come)) {
        LOG(VERBOSE_START, "could not check a peer's mapping: %s", error_cause());
        return MAPPING_REFUSED;
    }
    return has_come ? MAPPING_PROVEN : MAPPING_LOSES_STORES;
}

bool mapping_judge(endpoint_t *endpoint, const trial_t *trial, mapping_state_t *verdict)
{
    const mapping_t *known = find(&endpoint->exports, trial->writer, trial->pool->id);
    if (known != NULL) {
        *verdict = known->state;
        return true;
    }
    if (trial->nonce == NO_TRIAL) {
        *verdict = MAPPING_UNPROVEN;
        return true;
    }
    const mapping_t export = {trial->writer, trial->pool->id, trial->pool->resources->id,
                              .state = look_for_nonce(trial)};
    if (!ARRAY_PUSH(endpoint->exports, export)) {
        return false;
    }
    note_outcome(endpoint, export.state);
    *verdict = export.state;
    return true;
}

const mapping_t *mapping_take_verdict(endpoint_t *endpoint, const resources_t *resources,
                                      uint64_t pool, mapping_state_t verdict)
{
    mapping_t *import = find(&endpoint->imports, resources->id, pool);
    assert(import != NULL);
    if (import->state == MAPPING_UNPROVEN && verdict != MAPPING_UNPROVEN) {
        import->state = verdict;
        note_outcome(endpoint, verdict);
        if (verdict != MAPPING_PROVEN) {
            endpoint->worker->has_useless_imports = true;
        }
    }
    return import;
}

/* An ended context's mappings have gone with it. Tell the peers, so that they close theirs. */
static void retire(worker_t *worker, resources_t *resources)
{
    resources->has_ended = true;
    FOR_EACH_ENDPOINT (endpoint, worker) {
        const bool had_imports = drop_where(&endpoint->imports, resources->id, 0);
        const bool had_exports = drop_where(&endpoint->exports, 0, resources->id);
        if ((had_imports || had_exports) && endpoint->node_link != NULL) {
            link_tell_ended_context(endpoint->node_link, resources->id);
        }
    }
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
    if (location.gpu != pool->resources->gpu) {
        retire(worker, pool->resources);
    }
    return true;
}

/* Retires the contexts that the application has reset or destroyed. */
static bool retire_ended_contexts(worker_t *worker, pools_t *pools)
{
    /* New pools join at the head, and none leaves. */
    pthread_mutex_lock(&pools->lock);
    const pool_t *pool = SLIST_FIRST(&pools->all);
    pthread_mutex_unlock(&pools->lock);
    for (; pool != NULL; pool = SLIST_NEXT(pool, link)) {
        if (!retire_if_ended(worker, pool)) {
            return false;
        }
    }
    return true;
}

/* A new pool may be that of a context which has taken another's place. */
bool mapping_export(worker_t *worker, pool_t *pool)
{
    if (pool->was_exported) {
        return true;
    }
    if (!retire_ended_contexts(worker, pool->resources->pools)) {
        return false;
    }
    ipc_export(pool->memory, &pool->ipc_handle);
    pool->was_exported = true;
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

static bool await_close(const node_link_t *link, double deadline)
{
    const useconds_t nap_microseconds = 1000;
    while (!link_peer_has_closed(link) && clock_seconds() < deadline) {
        usleep(nap_microseconds);
    }
    return link_peer_has_closed(link);
}

bool mappings_close_all(worker_t *worker)
{
    FOR_EACH_ENDPOINT (endpoint, worker) {
        ARRAY_FOR_EACH (import, endpoint->imports) {
            import->state = MAPPING_ENDED;
        }
    }
    mappings_close_useless(worker);
    FOR_EACH_ENDPOINT (endpoint, worker) {
        if (endpoint->node_link != NULL) {
            link_announce_close(endpoint->node_link);
        }
    }
    const double deadline = clock_seconds() + 1;
    FOR_EACH_ENDPOINT (endpoint, worker) {
        if (endpoint->may_map_pools && endpoint->node_link != NULL &&
            !await_close(endpoint->node_link, deadline)) {
            return false;
        }
    }
    return true;
}
