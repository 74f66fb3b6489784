#include "transport/mapping.h"

#include "support/array.h"
#include "support/error.h"
#include "support/log.h"

/* A pool, and the context that writes to it. One of them is in the named process, one in this. */
typedef struct {
    uint64_t process, resources, pool;
    uint64_t address; /* in that context; 0 if it could not be mapped */
} mapping_t;

typedef ARRAY(mapping_t) mappings_t;

static mappings_t imports, verdicts;
static bool lost_verdict;

static const mapping_t *find(const mappings_t *mappings, mapping_t key)
{
    ARRAY_FOR_EACH (mapping, *mappings) {
        if (mapping->process == key.process && mapping->resources == key.resources &&
            mapping->pool == key.pool) {
            return mapping;
        }
    }
    return NULL;
}

static void on_verdict(const void *header, size_t header_bytes)
{
    mapping_t verdict = {0};
    memcpy(&verdict, header, MIN(header_bytes, sizeof verdict));
    lost_verdict |= !ARRAY_PUSH(verdicts, verdict);
    endpoint_t *endpoint = worker_endpoint(verdict.process);
    if (endpoint != NULL && verdict.address == 0) {
        endpoint->unmappable = true;
    }
}

bool mappings_start(void)
{
    return worker_on_notice(AM_VERDICT, on_verdict);
}

void mappings_stop(void)
{
    ARRAY_CLEAR(imports);
    ARRAY_CLEAR(verdicts);
}

bool mapping_open(endpoint_t *endpoint, int rank, uint64_t resources, const arrival_t *arrival,
                  char **pool)
{
    mapping_t import = {endpoint->process, resources, arrival->pool, 0};
    const mapping_t *known = find(&imports, import);
    if (known != NULL) {
        *pool = (char *)known->address;
        return true;
    }
    *pool = ipc_import(&arrival->handle);
    import.address = (uintptr_t)*pool;
    endpoint->unmappable |= *pool == NULL;
    if (*pool != NULL) {
        LOG(VERBOSE_START, "mapped the pool of rank %d", rank);
    } else {
        LOG(VERBOSE_START, "could not map the pool of rank %d: %s", rank, error_cause());
    }

    mapping_t verdict = import;
    verdict.process = worker.process;
    return worker_notify(endpoint, AM_VERDICT, &verdict, sizeof verdict) &&
           (ARRAY_PUSH(imports, import) || FAIL("out of host memory for a mapping"));
}

mapping_verdict_t mapping_verdict(const endpoint_t *endpoint, uint64_t peer_resources,
                                  uint64_t pool)
{
    const mapping_t *verdict =
        find(&verdicts, (mapping_t){endpoint->process, peer_resources, pool, 0});
    if (verdict == NULL) {
        return VERDICT_PENDING;
    }
    return verdict->address != 0 ? VERDICT_MAPPED : VERDICT_UNMAPPED;
}

bool mappings_lost_verdict(void)
{
    return lost_verdict;
}
