#include "transport/worker.h"

#include <assert.h>
#include <sched.h>
#include <search.h>

#include "cuda/capture.h"
#include "cuda/ipc.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/log.h"

enum {
    CLOSE_SECONDS = 3
};

void worker_init(worker_t *worker, uint64_t process)
{
    *worker = (worker_t){.process = process, .sockets = true};
    TAILQ_INIT(&worker->unwanted);
}

static int compare_endpoints(const void *a, const void *b)
{
    return COMPARE(((const endpoint_t *)a)->process, ((const endpoint_t *)b)->process);
}

endpoint_t *worker_endpoint(const worker_t *worker, uint64_t process)
{
    const endpoint_t key = {.process = process};
    endpoint_t **found = tfind(&key, &worker->endpoints, compare_endpoints);
    return found != NULL ? *found : NULL;
}

static void on_endpoint_error(void *argument, ucp_ep_h handle, ucs_status_t status)
{
    (void)handle;
    endpoint_t *endpoint = argument;
    endpoint->status = status;
    endpoint->worker->has_broken_endpoints = true;
}

static endpoint_t *add_endpoint(worker_t *worker, uint64_t process, bool in_node)
{
    endpoint_t *endpoint = allocate(1, sizeof *endpoint);
    if (endpoint == NULL) {
        return NULL;
    }
    *endpoint = (endpoint_t){worker, process, .in_node = in_node};
    if (tsearch(endpoint, &worker->endpoints, compare_endpoints) == NULL) {
        free(endpoint);
        error_set("out of host memory for an endpoint");
        return NULL;
    }
    SLIST_INSERT_HEAD(&worker->all_endpoints, endpoint, link);
    return endpoint;
}

endpoint_t *endpoint_acquire(worker_t *worker, uint64_t process, bool in_node)
{
    endpoint_t *endpoint = worker_endpoint(worker, process);
    endpoint = endpoint != NULL ? endpoint : add_endpoint(worker, process, in_node);
    if (endpoint != NULL) {
        endpoint->teams++;
    }
    return endpoint;
}

static bool is_idle_and_of_another_job(const endpoint_t *endpoint)
{
    return endpoint->teams == 0 && !are_of_one_job(endpoint->process, endpoint->worker->process);
}

void endpoint_release(endpoint_t *endpoint)
{
    assert(endpoint->teams > 0);
    endpoint->teams--;
    endpoint->worker->has_idle_other_jobs |= is_idle_and_of_another_job(endpoint);
}

void endpoint_count_offer(endpoint_t *endpoint)
{
    endpoint->worker->has_had_offers = true;
    endpoint->offers_sent++;
    if (endpoint->node_link != NULL) {
        link_set_offers(endpoint->node_link, endpoint->offers_sent);
    }
}

bool endpoint_connect(endpoint_t *endpoint, const void *address)
{
    if (endpoint->handle != NULL || endpoint->is_unreachable) {
        return !endpoint->is_unreachable;
    }
    const ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                  UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                    .address = address,
                                    .err_handler = {on_endpoint_error, endpoint}};
    ucp_ep_h handle;
    endpoint->status = UCS_OK;
    ucx_hush();
    endpoint->is_unreachable = !UCX(ucp_ep_create, endpoint->worker->handle, &params, &handle);
    ucx_unhush();
    if (endpoint->is_unreachable) {
        LOG(VERBOSE_START, "%s", error_cause());
        return false;
    }
    endpoint->handle = handle;
    return true;
}

bool worker_subscribe(worker_t *worker, am_id_t id, ucp_am_recv_callback_t callback, void *argument)
{
    const ucp_am_handler_param_t param = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = id,
        .flags = UCP_AM_FLAG_WHOLE_MSG | UCP_AM_FLAG_PERSISTENT_DATA,
        .cb = callback,
        .arg = argument};
    return UCX(ucp_worker_set_am_recv_handler, worker->handle, &param);
}

static void on_control_sent(void *request, ucs_status_t status, void *copy)
{
    (void)status; /* a failed endpoint reports itself */
    free(copy);
    ucx.ucp_request_free(request);
}

bool control_send(endpoint_t *endpoint, am_id_t id, const void *control, size_t bytes)
{
    /* The message usually leaves at once, and then needs no copy. */
    const ucp_request_param_t at_once = {.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL |
                                                         UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                         .memory_type = UCS_MEMORY_TYPE_HOST};
    if (ucx.ucp_am_send_nbx(endpoint->handle, id, control, bytes, NULL, 0, &at_once) == NULL) {
        return true;
    }
    void *copy = allocate(1, bytes);
    if (copy == NULL) {
        return false;
    }
    ucp_request_param_t param = watched_request(memcpy(copy, control, bytes), false);
    param.cb.send = on_control_sent;
    ucs_status_ptr_t request =
        ucx.ucp_am_send_nbx(endpoint->handle, id, copy, bytes, NULL, 0, &param);
    if (UCS_PTR_IS_PTR(request)) {
        return true;
    }
    free(copy);
    return ucx_check(UCS_PTR_STATUS(request), "ucp_am_send_nbx");
}

static void on_closed(void *request, ucs_status_t status, void *worker)
{
    (void)status; /* a peer that has left already is as good as one that answered */
    ((worker_t *)worker)->endpoints_closing--;
    ucx.ucp_request_free(request);
}

/* A connection that carries nothing cannot be flushed, and so is left open. */
static void begin_closing(endpoint_t *endpoint)
{
    if (endpoint->handle == NULL || endpoint->is_unreachable) {
        return;
    }
    ucp_request_param_t param = watched_request(endpoint->worker, false);
    param.cb.send = on_closed;
    if (UCS_PTR_IS_PTR(ucx.ucp_ep_close_nbx(endpoint->handle, &param))) {
        endpoint->worker->endpoints_closing++;
    }
    endpoint->handle = NULL;
    endpoint->has_been_heard = false;
}

/* The endpoint itself stays: if the two connect again, the peer may not have dropped its end. */
static void drop_if_of_another_job(endpoint_t *endpoint)
{
    if (!is_idle_and_of_another_job(endpoint)) {
        return;
    }
    ARRAY_FOR_EACH (import, endpoint->imports) {
        if (import->address != NULL) {
            ipc_close(import->gpu, import->address);
        }
    }
    ARRAY_CLEAR(endpoint->imports);
    begin_closing(endpoint);
    /* A lease may watch one of the peer's records. */
    if (endpoint->node_link != NULL && link_peer_has_closed(endpoint->node_link) &&
        LIST_EMPTY(&endpoint->worker->leases)) {
        cells_reclaim(&endpoint->worker->cells); /* so do loans */
        link_destroy(endpoint->node_link);
        endpoint->node_link = NULL;
    }
}

void worker_drop_other_jobs(worker_t *worker)
{
    if (worker->has_idle_other_jobs && worker->abandoned_transfers == 0) {
        worker->has_idle_other_jobs = false;
        FOR_EACH_ENDPOINT (endpoint, worker) {
            drop_if_of_another_job(endpoint);
        }
    }
}

static void close_endpoints(worker_t *worker)
{
    ucx_hush(); /* it takes a peer that has left first for an error */
    FOR_EACH_ENDPOINT (endpoint, worker) {
        begin_closing(endpoint);
    }
    const double deadline = clock_seconds() + CLOSE_SECONDS;
    while (worker->endpoints_closing > 0 && clock_seconds() < deadline) {
        if (ucx.ucp_worker_progress(worker->handle) == 0) {
            sched_yield();
        }
    }
    ucx_unhush();
}

/* These messages came after the last team had closed, and no endpoint is left to answer them on. */
static void drop_late_messages(worker_t *worker)
{
    FOR_EACH_MESSAGE (message, &worker->unwanted) {
        if (message->carrier == CARRIER_UCX) {
            ucx.ucp_am_data_release(worker->handle, message->payload);
        }
        free(message);
    }
}

static void endpoint_destroy(void *argument)
{
    endpoint_t *endpoint = argument;
    link_close(endpoint->node_link);
    free(endpoint->imports.items);
    free(endpoint->exports.items);
    free(endpoint);
}

void worker_drop_ucx(worker_t *worker)
{
    for (int kind = 0; kind < ADDRESS_KINDS; kind++) {
        if (worker->address[kind] != NULL) {
            ucx.ucp_worker_release_address(worker->handle, worker->address[kind]);
        }
        worker->address[kind] = NULL;
        worker->address_bytes[kind] = 0;
    }
    if (worker->handle != NULL) {
        ucx.ucp_worker_destroy(worker->handle);
    }
    if (worker->context != NULL) {
        ucx.ucp_cleanup(worker->context);
    }
    worker->handle = NULL;
    worker->context = NULL;
    worker->rdma_domains = 0;
}

/* UCX may abort if it is torn down under a request, so the process's end must do that. */
static bool ucx_is_idle(const worker_t *worker)
{
    FOR_EACH_ENDPOINT (endpoint, worker) {
        if (endpoint->handle != NULL) {
            return false;
        }
    }
    return worker->abandoned_transfers == 0 && worker->endpoints_closing == 0;
}

void worker_stop(worker_t *worker)
{
    if (worker->handle != NULL) {
        close_endpoints(worker);
        drop_late_messages(worker);
    }
    if (ucx_is_idle(worker)) {
        worker_drop_ucx(worker);
    }
    tdestroy(worker->endpoints, endpoint_destroy);
    cells_close(&worker->cells);
    worker_init(worker, worker->process);
}

/*
 * Before 1.19, UCX makes its streams in whatever context is current when it first copies. That may
 * be in a poll for another call. Between transfers the application may have destroyed the context.
 */
bool worker_progress(worker_t *worker, bool *busy)
{
    gpu_t *gpu = worker->gpu_transfers > 0 ? worker->sole_gpu : NULL;
    if (!gpu_enter(gpu)) {
        return false;
    }
    /* UCX queries its CUDA events here. Messages must move even if the driver has failed. */
    const bool is_relaxed = capture_relax();
    *busy |= ucx.ucp_worker_progress(worker->handle) > 0;
    if (is_relaxed) {
        (void)capture_restore();
    }
    return gpu_leave(gpu);
}

bool worker_supports_cuda(const worker_t *worker)
{
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    return ucx.ucp_context_query(worker->context, &attributes) == UCS_OK &&
           (attributes.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA)) != 0;
}

bool worker_register(worker_t *worker, void *address, size_t bytes, ucp_mem_h *memory)
{
    const ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                       UCP_MEM_MAP_PARAM_FIELD_LENGTH,
                                         .address = address,
                                         .length = bytes};
    return UCX(ucp_mem_map, worker->context, &params, memory);
}
