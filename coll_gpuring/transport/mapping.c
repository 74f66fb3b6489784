#include "transport/mapping.h"

#include "support/error.h"
#include "support/log.h"

typedef struct {
    uint64_t process, resources; /* of the writer */
    uint64_t pool;
    uint64_t is_mapped;
} verdict_t;

static const mapping_t *find(const mappings_t *mappings, uint64_t resources, uint64_t pool)
{
    ARRAY_FOR_EACH (mapping, *mappings) {
        if (mapping->resources == resources && mapping->pool == pool) {
            return mapping;
        }
    }
    return NULL;
}

static void on_verdict(worker_t *worker, const void *control)
{
    const verdict_t *verdict = control;
    endpoint_t *endpoint = worker_endpoint(worker, verdict->process);
    if (endpoint != NULL) {
        const mapping_t mapping = {verdict->resources, verdict->pool,
                                   .is_mapped = verdict->is_mapped};
        worker->has_lost_message |=
            find(&endpoint->exports, mapping.resources, mapping.pool) == NULL &&
            !ARRAY_PUSH(endpoint->exports, mapping);
        endpoint->unmappable |= !verdict->is_mapped;
    }
}

bool mappings_start(worker_t *worker)
{
    return worker_on_control(worker, AM_VERDICT, on_verdict);
}

bool mapping_open(endpoint_t *endpoint, int rank, const resources_t *resources,
                  const arrival_t *arrival, char **pool)
{
    const mapping_t *known = find(&endpoint->imports, resources->id, arrival->pool);
    if (known != NULL) {
        *pool = known->address;
        return true;
    }
    *pool = ipc_import(&arrival->handle);
    endpoint->unmappable |= *pool == NULL;
    if (*pool != NULL) {
        LOG(VERBOSE_START, "mapped the pool of rank %d", rank);
    } else {
        LOG(VERBOSE_START, "could not map the pool of rank %d: %s", rank, error_cause());
    }

    const mapping_t mapping = {resources->id, arrival->pool, *pool != NULL, resources->gpu, *pool};
    const verdict_t verdict = {endpoint->worker->process, resources->id, arrival->pool,
                               *pool != NULL};
    return control_send(endpoint, AM_VERDICT, &verdict, sizeof verdict) &&
           (ARRAY_PUSH(endpoint->imports, mapping) || FAIL("out of host memory for a mapping"));
}

mapping_verdict_t mapping_verdict(const endpoint_t *endpoint, uint64_t peer_resources,
                                  uint64_t pool)
{
    const mapping_t *mapping = find(&endpoint->exports, peer_resources, pool);
    if (mapping == NULL) {
        return VERDICT_PENDING;
    }
    return mapping->is_mapped ? VERDICT_MAPPED : VERDICT_UNMAPPED;
}
