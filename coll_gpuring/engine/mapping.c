#include "engine/mapping.h"

#include "support/array.h"
#include "support/fault.h"

enum {
    MOST_EXPORTS = 64 /* the bits of endpoint_t.pools_shown */
};

typedef struct {
    uint64_t process, pool, address;
    char key[];
} pool_notice_t;

/* One of this process's pools. */
typedef struct {
    const site_t *site;
    ucp_mem_h memory;
    pool_notice_t *notice;
    size_t notice_bytes;
} export_t;

/* A peer's pool, as one of this process's sites sees it. */
typedef struct {
    uint64_t process, pool;
    const site_t *site;
    ucp_rkey_h key;
    char *base; /* NULL if it cannot be read */
} import_t;

static ARRAY(export_t) exports;
static ARRAY(void *) notices; /* pool_notice_t, of any length */
static ARRAY(import_t) imports;

/* Without memory for the notice, the peer's pool is just not mapped. */
static ucs_status_t on_pool(void *unused, const void *header, size_t header_bytes, void *payload,
                            size_t bytes, const ucp_am_recv_param_t *param)
{
    (void)unused, (void)payload, (void)bytes, (void)param;
    pool_notice_t *notice = header_bytes > sizeof *notice ? malloc(header_bytes) : NULL;
    if (notice != NULL && !ARRAY_PUSH(notices, memcpy(notice, header, header_bytes))) {
        free(notice);
    }
    return UCS_OK;
}

static ucs_status_t on_unmappable(void *unused, const void *header, size_t header_bytes,
                                  void *payload, size_t bytes, const ucp_am_recv_param_t *param)
{
    (void)unused, (void)payload, (void)bytes, (void)param;
    uint64_t process = 0;
    memcpy(&process, header, LESSER(header_bytes, sizeof process));
    endpoint_t *endpoint = worker_endpoint(process);
    if (endpoint != NULL) {
        endpoint->unmappable = true;
    }
    return UCS_OK;
}

bool mappings_start(void)
{
    return worker_set_handler(MESSAGE_POOL, on_pool) &&
           worker_set_handler(MESSAGE_UNMAPPABLE, on_unmappable);
}

void mappings_stop(void)
{
    for (int i = 0; i < imports.count; i++) {
        if (imports.items[i].key != NULL) {
            ucp_rkey_destroy(imports.items[i].key);
        }
    }
    for (int i = 0; i < notices.count; i++) {
        free(notices.items[i]);
    }
    for (int i = 0; i < exports.count; i++) {
        (void)ucp_mem_unmap(worker.context, exports.items[i].memory); /* the worker goes anyway */
        free(exports.items[i].notice);
    }
    ARRAY_CLEAR(imports);
    ARRAY_CLEAR(notices);
    ARRAY_CLEAR(exports);
}

static bool write_notice(export_t *export, const char *pool)
{
    void *key;
    size_t key_bytes;
    if (!UCX(ucp_rkey_pack, worker.context, export->memory, &key, &key_bytes)) {
        return false;
    }
    export->notice_bytes = sizeof *export->notice + key_bytes;
    export->notice = allocate(1, export->notice_bytes);
    if (export->notice != NULL) {
        *export->notice =
            (pool_notice_t){worker.process, (uint64_t)exports.count + 1, (uintptr_t)pool};
        memcpy(export->notice->key, key, key_bytes);
    }
    ucp_rkey_buffer_release(key);
    return export->notice != NULL;
}

static bool add_export(site_t *site, char *pool, size_t bytes)
{
    export_t export = {.site = site};
    if (!worker_register(pool, bytes, &export.memory)) {
        return false;
    }
    if (write_notice(&export, pool) &&
        (ARRAY_PUSH(exports, export) || FAIL("out of host memory for a pool's key"))) {
        return true;
    }
    (void)ucp_mem_unmap(worker.context, export.memory); /* the first fault stands */
    free(export.notice);
    return false;
}

bool mapping_name(endpoint_t *endpoint, site_t *site, const char *address, spot_t *spot)
{
    *spot = (spot_t){0};
    char *pool;
    size_t bytes;
    if (!site_pool(site, &pool, &bytes)) {
        return false;
    }
    int index = 0;
    while (index < exports.count && exports.items[index].site != site) {
        index++;
    }
    const uintptr_t offset = (uintptr_t)address - (uintptr_t)pool;
    if (offset >= bytes || index == MOST_EXPORTS) {
        return true;
    }
    if (index == exports.count && !add_export(site, pool, bytes)) {
        return false;
    }
    const export_t *export = &exports.items[index];
    const bool shown = endpoint->pools_shown >> index & 1;
    endpoint->pools_shown |= (uint64_t)1 << index;
    *spot = (spot_t){export->notice->pool, offset};
    return shown || worker_notify(endpoint, MESSAGE_POOL, export->notice, export->notice_bytes);
}

static char *map(const endpoint_t *endpoint, const pool_notice_t *notice, ucp_rkey_h *key)
{
    void *base;
    if (ucp_ep_rkey_unpack(endpoint->handle, notice->key, key) != UCS_OK) {
        *key = NULL;
        return NULL;
    }
    return ucp_rkey_ptr(*key, notice->address, &base) == UCS_OK ? base : NULL;
}

static bool add_import(endpoint_t *endpoint, site_t *site, const pool_notice_t *notice, char **base)
{
    if (!ARRAY_PUSH(imports, (import_t){notice->process, notice->pool, .site = site})) {
        return FAIL("out of host memory for a mapping");
    }
    /* UCX maps into the GPU's primary context, whichever is current. */
    bool primary;
    if (!site_is_primary(site, &primary)) {
        return false;
    }
    import_t *import = &imports.items[imports.count - 1];
    *base = import->base = primary ? map(endpoint, notice, &import->key) : NULL;
    if (*base != NULL || !primary) {
        return true;
    }
    endpoint->unmappable = true;
    return worker_notify(endpoint, MESSAGE_UNMAPPABLE, &worker.process, sizeof worker.process);
}

static bool find_pool(endpoint_t *endpoint, site_t *site, uint64_t pool, char **base)
{
    for (int i = 0; i < imports.count; i++) {
        const import_t *import = &imports.items[i];
        if (import->process == endpoint->process && import->pool == pool && import->site == site) {
            *base = import->base;
            return true;
        }
    }
    for (int i = 0; i < notices.count; i++) {
        const pool_notice_t *notice = notices.items[i];
        if (notice->process == endpoint->process && notice->pool == pool) {
            return add_import(endpoint, site, notice, base);
        }
    }
    return true;
}

bool mapping_resolve(endpoint_t *endpoint, site_t *site, spot_t spot, char **address)
{
    char *base = NULL;
    const bool ok = find_pool(endpoint, site, spot.pool, &base);
    *address = base != NULL ? base + spot.offset : NULL;
    return ok;
}
