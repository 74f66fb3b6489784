/*
 * Finds out whether two processes of a node can map each other's device memory. If not, UCX would
 * move it in small synchronous copies without saying so, and bouncing it is faster. So each shows
 * the other its pool, and a process that cannot map it says so to both ends.
 */
#ifndef GPURING_ENGINE_MAPPING_H
#define GPURING_ENGINE_MAPPING_H

#include "engine/site.h"
#include "engine/worker.h"

bool mappings_start(void);

/* Before the worker stops. */
void mappings_stop(void);

/*
 * Shows the site's pool to the peer, and tries the peer's if it has arrived; each only once. The
 * site's context must be current. A failure to map is no error: it sets `unmappable`.
 */
bool mapping_probe(endpoint_t *endpoint, site_t *site);

#endif
