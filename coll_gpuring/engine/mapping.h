/*
 * Lets the GPUs of a node read one another's pools in place. A process shows its pool to a peer
 * once, and the peer maps it when an offer first names it. Users' buffers are never mapped, so no
 * mapping goes stale. The site's context must be current.
 */
#ifndef GPURING_ENGINE_MAPPING_H
#define GPURING_ENGINE_MAPPING_H

#include "engine/site.h"
#include "engine/worker.h"

/* Where bytes lie in one of a process's pools. */
typedef struct {
    uint64_t pool; /* from 1; 0 if they lie in none */
    uint64_t offset;
} spot_t;

bool mappings_start(void);

/* Before the worker stops. */
void mappings_stop(void);

/* Names an address to the peer, and shows it the pool if that is new to it. */
bool mapping_name(endpoint_t *endpoint, site_t *site, const char *address, spot_t *spot);

/*
 * Leaves `address` NULL if the site's kernels cannot read there. If that is because the mapping
 * failed, it sets `unmappable` at both ends.
 */
bool mapping_resolve(endpoint_t *endpoint, site_t *site, spot_t spot, char **address);

#endif
