#include "engine/site.h"

#include <pthread.h>
#include <stdatomic.h>

#include "engine/host_fold.h"
#include "engine/worker.h"
#include "support/array.h"
#include "support/fault.h"
#include "support/text.h"

enum {
    LEASE_ALIGNMENT = 256
};

typedef struct {
    char *memory;
    lease_t *leases; /* by address */
} pool_t;

struct site {
    site_t *next;
    gpu_t *gpu;
    pool_t pools[MEMORY_KINDS];
    bool probed;
    const char *obstacle; /* to UCX */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static site_t *sites;
static size_t pool_bytes;
static _Atomic uint64_t returns;

void sites_configure(size_t bytes)
{
    pool_bytes = round_up(bytes, LEASE_ALIGNMENT);
}

void sites_release(void)
{
    while (sites != NULL) {
        site_t *site = sites;
        sites = site->next;
        /* Leases that a failed call abandoned may still be in use. */
        if (site->gpu == NULL && site->pools[MEMORY_NEAR].leases == NULL) {
            free(site->pools[MEMORY_NEAR].memory);
        }
        free(site);
    }
    gpu_forget_all();
}

site_t *site_of(gpu_t *gpu)
{
    pthread_mutex_lock(&lock);
    site_t *site = sites;
    while (site != NULL && site->gpu != gpu) {
        site = site->next;
    }
    if (site == NULL) {
        site = allocate(1, sizeof *site);
        if (site != NULL) {
            *site = (site_t){.next = sites, .gpu = gpu};
            sites = site;
        }
    }
    pthread_mutex_unlock(&lock);
    return site;
}

static bool allocate_on(const site_t *site, memory_kind_t kind, size_t bytes, char **memory)
{
    void *allocated = site->gpu == NULL ? aligned_alloc(LEASE_ALIGNMENT, bytes) : NULL;
    if (site->gpu != NULL && !gpu_allocate(kind, bytes, &allocated)) {
        return false;
    }
    *memory = allocated;
    return allocated != NULL ||
           FAIL("out of host memory for %s of scratch", format_bytes((double)bytes).text);
}

static bool make_pool(site_t *site, memory_kind_t kind)
{
    pool_t *pool = &site->pools[kind];
    return pool->memory != NULL || allocate_on(site, kind, pool_bytes, &pool->memory);
}

bool site_pool(site_t *site, char **memory, size_t *bytes)
{
    pthread_mutex_lock(&lock);
    const bool made = make_pool(site, MEMORY_NEAR);
    pthread_mutex_unlock(&lock);
    *memory = site->pools[MEMORY_NEAR].memory;
    *bytes = pool_bytes;
    return made;
}

/* First fit: the few leases that are out at a time keep reusing the same, cached, memory. */
static bool take_from_pool(lease_t *lease)
{
    pool_t *pool = &lease->site->pools[lease->kind];
    if (!make_pool(lease->site, lease->kind)) {
        return false;
    }
    char *gap = pool->memory;
    for (lease_t **link = &pool->leases;; link = &(*link)->next) {
        const char *end = *link != NULL ? (*link)->memory : pool->memory + pool_bytes;
        if ((size_t)(end - gap) >= lease->bytes) {
            lease->memory = gap;
            lease->next = *link;
            *link = lease;
            return true;
        }
        if (*link == NULL) {
            return true;
        }
        gap = (*link)->memory + (*link)->bytes;
    }
}

bool lease_take(lease_t *lease, site_t *site, memory_kind_t kind, size_t bytes, bool urgent)
{
    *lease = (lease_t){.bytes = round_up(bytes, LEASE_ALIGNMENT), .site = site, .kind = kind};
    pthread_mutex_lock(&lock);
    const bool ok = bytes == 0 || lease->bytes > pool_bytes || take_from_pool(lease);
    pthread_mutex_unlock(&lock);

    const bool overflows = ok && urgent && bytes > 0 && lease->memory == NULL;
    return overflows ? lease_take_apart(lease, site, kind, bytes) : ok;
}

bool lease_take_apart(lease_t *lease, site_t *site, memory_kind_t kind, size_t bytes)
{
    *lease = (lease_t){NULL, round_up(bytes, LEASE_ALIGNMENT), site, kind, .overflow = true};
    return allocate_on(site, kind, lease->bytes, &lease->memory);
}

uint64_t leases_returned(void)
{
    return returns;
}

bool lease_return(lease_t *lease)
{
    char *memory = lease->memory;
    if (memory == NULL) {
        return true;
    }
    bool ok = true;
    if (!lease->overflow) {
        pthread_mutex_lock(&lock);
        lease_t **link = &lease->site->pools[lease->kind].leases;
        while (*link != lease) {
            link = &(*link)->next;
        }
        *link = lease->next;
        returns++;
        pthread_mutex_unlock(&lock);
    } else if (lease->site->gpu != NULL) {
        ok = gpu_free(lease->kind, memory);
    } else {
        free(memory);
    }
    *lease = (lease_t){0};
    return ok;
}

bool site_is_primary(const site_t *site, bool *primary)
{
    *primary = false;
    return site->gpu == NULL || gpu_is_primary(site->gpu, primary);
}

static bool probe(site_t *site)
{
    char *pool;
    size_t bytes;
    if (!worker_supports_cuda()) {
        site->obstacle = "UCX has no CUDA support";
    } else if (gpu_has_predecessor(site->gpu)) {
        /* UCX does not notice a context's end, and would go on using its handles and mappings. */
        site->obstacle = "the device was reset, or has another context";
    } else if (!site_pool(site, &pool, &bytes)) {
        return false;
    } else if (!worker_recognises_cuda(pool, LEASE_ALIGNMENT)) {
        site->obstacle = "UCX cannot tell GPU memory, probably for want of libcudart";
    }
    return true;
}

bool site_is_direct(site_t *site, bool *direct)
{
    site->probed = site->probed || site->gpu == NULL || probe(site);
    *direct = site->obstacle == NULL;
    return site->probed;
}

const char *site_obstacle(const site_t *site)
{
    return site->obstacle;
}

bool fold_on(stream_t *stream, reduction_t reduction, const fold_t *fold)
{
    if (stream != NULL) {
        return stream_fold(stream, reduction, fold);
    }
    host_fold(reduction, fold);
    return true;
}
