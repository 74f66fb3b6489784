/* A site is where a call's arithmetic runs, a GPU or the host, together with its scratch pools. */
#ifndef GPURING_ENGINE_SITE_H
#define GPURING_ENGINE_SITE_H

#include "cuda/stream.h"

typedef struct site site_t;

/* Scratch memory on loan. It must not move while it is held; zeroed, it holds nothing. */
typedef struct lease {
    char *memory;
    size_t bytes;
    site_t *site;
    memory_kind_t kind;
    bool overflow; /* allocated outside the pool */
    struct lease *next;
} lease_t;

/* Sets the size of the pools, each of which is made on first use and never moves. */
void sites_configure(size_t pool_bytes);
void sites_release(void);

/* `gpu` is NULL for the host. NULL on failure. */
site_t *site_of(gpu_t *gpu);

/* The site's context must be current for the rest. */

/* The pool of its own memory. */
bool site_pool(site_t *site, char **memory, size_t *bytes);

/* Whether it is a GPU's primary context. */
bool site_is_primary(const site_t *site, bool *primary);

/* Whether UCX can send from and receive into the site's own memory. The worker must be running. */
bool site_is_direct(site_t *site, bool *direct);

/* Why it is not. */
const char *site_obstacle(const site_t *site);

/*
 * If the pool has no room, an urgent lease gets memory of its own, and any other stays empty. Work
 * that others may be waiting for must be urgent, or ranks that fill their pools differently could
 * deadlock.
 */
bool lease_take(lease_t *lease, site_t *site, memory_kind_t kind, size_t bytes, bool urgent);

/* Outside the pool, which a lease that is held for long would block. */
bool lease_take_apart(lease_t *lease, site_t *site, memory_kind_t kind, size_t bytes);

bool lease_return(lease_t *lease);

/* It changes whenever there may be new room in a pool. */
uint64_t leases_returned(void);

/* Queues the fold on the stream, or runs it on the host if there is none. */
bool fold_on(stream_t *stream, reduction_t reduction, const fold_t *fold);

#endif
