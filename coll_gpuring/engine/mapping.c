#include "engine/mapping.h"

#include "support/array.h"
#include "support/fault.h"

typedef struct pool_notice {
    uint64_t process, address;
    char key[];
} pool_notice_t;

typedef struct {
    const site_t *site;
    ucp_mem_h memory;
    pool_notice_t *notice;
    size_t notice_bytes;
} export_t;

static ARRAY(export_t) exports;

/* Without memory for the notice, the peer's pool is just not tried. */
static ucs_status_t on_pool(void *unused, const void *header, size_t header_bytes, void *payload,
                            size_t bytes, const ucp_am_recv_param_t *param)
{
    (void)unused, (void)payload, (void)bytes, (void)param;
    pool_notice_t *notice = header_bytes > sizeof *notice ? malloc(header_bytes) : NULL;
    endpoint_t *endpoint = NULL;
    if (notice != NULL) {
        memcpy(notice, header, header_bytes);
        endpoint = worker_record(notice->process);
    }
    if (endpoint != NULL && endpoint->untried_pool == NULL) {
        endpoint->untried_pool = notice;
    } else {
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
    for (int i = 0; i < exports.count; i++) {
        (void)ucp_mem_unmap(worker.context, exports.items[i].memory); /* the worker goes anyway */
        free(exports.items[i].notice);
    }
    free(exports.items);
    memset(&exports, 0, sizeof exports);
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
        *export->notice = (pool_notice_t){worker.process, (uintptr_t)pool};
        memcpy(export->notice->key, key, key_bytes);
    }
    ucp_rkey_buffer_release(key);
    return export->notice != NULL;
}

/* NULL on failure. */
static const export_t *export_of(site_t *site)
{
    for (int i = 0; i < exports.count; i++) {
        if (exports.items[i].site == site) {
            return &exports.items[i];
        }
    }
    char *pool;
    size_t bytes;
    export_t export = {.site = site};
    if (!site_pool(site, &pool, &bytes) || !worker_register(pool, bytes, &export.memory)) {
        return NULL;
    }
    if (write_notice(&export, pool) &&
        (ARRAY_PUSH(exports, export) || FAIL("out of host memory for a pool's key"))) {
        return ARRAY_LAST(exports);
    }
    (void)ucp_mem_unmap(worker.context, export.memory); /* the first fault stands */
    free(export.notice);
    return NULL;
}

static bool can_map(const endpoint_t *endpoint, const pool_notice_t *notice)
{
    ucp_rkey_h key;
    if (ucp_ep_rkey_unpack(endpoint->handle, notice->key, &key) != UCS_OK) {
        return false;
    }
    void *mapped;
    const bool can = ucp_rkey_ptr(key, notice->address, &mapped) == UCS_OK;
    ucp_rkey_destroy(key);
    return can;
}

/* Before 1.21, ucp_rkey_ptr maps no device memory, even where transfers do. */
static bool ucx_can_tell(void)
{
    unsigned major;
    unsigned minor;
    unsigned release;
    ucp_get_version(&major, &minor, &release);
    return major > 1 || minor >= 21;
}

bool mapping_probe(endpoint_t *endpoint, site_t *site)
{
    if (!endpoint->knows_our_pool && ucx_can_tell()) {
        const export_t *export = export_of(site);
        if (export == NULL ||
            !worker_notify(endpoint, MESSAGE_POOL, export->notice, export->notice_bytes)) {
            return false;
        }
    }
    endpoint->knows_our_pool = true;
    if (endpoint->untried_pool == NULL) {
        return true;
    }
    const bool mapped = can_map(endpoint, endpoint->untried_pool);
    free(endpoint->untried_pool);
    endpoint->untried_pool = NULL;
    endpoint->unmappable |= !mapped;
    return mapped ||
           worker_notify(endpoint, MESSAGE_UNMAPPABLE, &worker.process, sizeof worker.process);
}
