#include "transport/worker.h"

#include <assert.h>
#include <dlfcn.h>
#include <sched.h>
#include <search.h>
#include <stdio.h>

/* This header is written for GNU C. */
#define asm __asm__
#include <ucs/debug/log_def.h>

#include "algorithms/select/topology.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

enum {
    CLOSE_SECONDS = 3
};

bool ucx_check(ucs_status_t status, const char *function)
{
    return status == UCS_OK || FAIL("%s failed: %s", function, ucs_status_string(status));
}

/* The user's own value stands. */
static bool prefer(ucp_config_t *config, const char *variable, const char *value)
{
    return getenv(variable) != NULL ||
           UCX(ucp_config_modify, config, variable + strlen("UCX_"), value);
}

static bool prefer_for_shared_memory(ucp_config_t *config, const char *name, int value)
{
    static const char *const prefixes[] = {"", "MM_", "POSIX_", "SYSV_", "XPMEM_"};
    for (int i = 0; i < LENGTH(prefixes); i++) {
        if (getenv(phrase_of("UCX_%s%s", prefixes[i], name).text) != NULL) {
            return true;
        }
    }
    return prefer(config, phrase_of("UCX_MM_%s", name).text, phrase_of("%d", value).text);
}

/* A message of several segments costs the reader another copy. Fewer, they take the same memory. */
static bool widen_segments(ucp_config_t *config)
{
    return prefer_for_shared_memory(config, "SEG_SIZE", SHARED_SEGMENT_BYTES) &&
           prefer_for_shared_memory(config, "FIFO_SIZE", SHARED_SEGMENTS) &&
           prefer_for_shared_memory(config, "RX_BUFS_GROW", 128);
}

static bool widen_socket_segments(ucp_config_t *config)
{
    return UCX(ucp_config_modify, config, "TCP_RX_SEG_SIZE",
               phrase_of("%d", WIDE_SOCKET_SEGMENT_BYTES).text);
}

/*
 * UCX would put eager messages, which are all that TCP carries, on one NIC. It stripes the others
 * over the two nearest to the current context's GPU, which covers a node that has several ranks.
 * And to stage one message between a host buffer and a GPU, it would take 512 MiB of the GPU.
 */
static bool create_context(worker_t *worker, int ranks_on_node)
{
    const ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                 .features =
                                     UCP_FEATURE_AM | (ucx_is_recent() ? UCP_FEATURE_RMA : 0)};
    ucp_config_t *config;
    if (!UCX(ucp_config_read, NULL, NULL, &config)) {
        return false;
    }
    const bool created = prefer(config, "UCX_MAX_EAGER_RAILS", "4") &&
                         prefer(config, "UCX_RNDV_FRAG_ALLOC_COUNT", "host:16,cuda:8") &&
                         prefer(config, "UCX_RNDV_FRAG_SIZE", "host:512K,cuda:256K") &&
                         (ranks_on_node > 2 || prefer(config, "UCX_MAX_RNDV_RAILS", "4")) &&
                         (!ucx_is_recent() || widen_segments(config)) &&
                         (!worker->wide_segments || widen_socket_segments(config)) &&
                         UCX(ucp_init, &params, config, &worker->context);
    ucp_config_release(config);
    return created;
}

/*
 * UCP tells which devices it opened only in print, in lines that end with "transport/device". A
 * misreading costs speed and nothing else.
 */
static bool count_nics(worker_t *worker)
{
    char *text = NULL;
    size_t bytes;
    FILE *stream = open_memstream(&text, &bytes);
    if (stream == NULL) {
        return FAIL("out of host memory while listing UCX's devices");
    }
    ucp_context_print_info(worker->context, stream);
    const bool printed = fclose(stream) == 0;

    int tcp = 0;
    int rdma = 0;
    char *rest = text;
    for (const char *line; printed && (line = strsep(&rest, "\n")) != NULL;) {
        const char *device = strstr(line, "resource") != NULL ? strrchr(line, '/') : NULL;
        if (device != NULL && strstr(line, " tcp/") != NULL) {
            tcp += strcmp(device, "/lo") != 0;
        } else if (device != NULL && (strstr(line, " rc_") || strstr(line, " dc_") ||
                                      strstr(line, " ud_") || strstr(line, " srd/"))) {
            /* A NIC has a line for each transport; count its last. */
            const char *again = rest != NULL ? strstr(rest, device) : NULL;
            rdma += again == NULL;
        }
    }
    free(text);
    worker->sockets = rdma == 0;
    worker->nics = MAX(worker->sockets ? tcp : rdma, 1);
    return printed || FAIL("out of host memory while listing UCX's devices");
}

/* UCX spreads only messages of several segments over its NICs, which it lists only once it runs. */
static bool create_context_for_nics(worker_t *worker, int ranks_on_node)
{
    worker->wide_segments = ucx_is_recent() && getenv("UCX_TCP_RX_SEG_SIZE") == NULL;
    if (!create_context(worker, ranks_on_node) || !count_nics(worker)) {
        return false;
    }
    if (!worker->wide_segments || !worker->sockets || worker->nics == 1) {
        return true;
    }
    ucp_cleanup(worker->context);
    worker->context = NULL;
    worker->wide_segments = false;
    return create_context(worker, ranks_on_node);
}

static bool query_address(worker_t *worker, address_kind_t kind)
{
    ucp_worker_attr_t attributes = {
        .field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
        .address_flags = kind == ADDRESS_NETWORK ? UCP_WORKER_ADDRESS_FLAG_NET_ONLY : 0};
    if (!UCX(ucp_worker_query, worker->handle, &attributes)) {
        return false;
    }
    worker->address[kind] = attributes.address;
    worker->address_bytes[kind] = attributes.address_length;
    return true;
}

/*
 * The component is not linked with UCX, whose constructors can take 400 ms that would fall into
 * MPI_Init. Its functions are bound at their first call, which comes after this. It stays loaded.
 */
static bool load_ucx(void)
{
    return dlopen("libucp.so.0", RTLD_LAZY | RTLD_GLOBAL) != NULL ||
           FAIL("UCX could not be loaded: %s", dlerror());
}

static phrase_t describe_worker(const worker_t *worker)
{
    const char *cuda = worker_supports_cuda(worker) ? "with" : "without";
    const char *network = worker->sockets ? "TCP" : "RDMA";
    return phrase_of("UCX %s, %s CUDA support; network: %s; NICs: %d", ucp_get_version_string(),
                     cuda, network, worker->nics);
}

bool worker_start(worker_t *worker, uint64_t process, int ranks_on_node)
{
    const ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                        .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    worker->process = process;
    TAILQ_INIT(&worker->unwanted);
    const bool started = load_ucx() && create_context_for_nics(worker, ranks_on_node) &&
                         UCX(ucp_worker_create, worker->context, &params, &worker->handle) &&
                         query_address(worker, ADDRESS_IN_NODE) &&
                         query_address(worker, ADDRESS_NETWORK);
    if (!started) {
        worker_stop(worker);
        return false;
    }
    LOG(VERBOSE_START, "%s", describe_worker(worker).text);
    return true;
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
    return endpoint;
}

endpoint_t *worker_connect(worker_t *worker, uint64_t process, const void *address, bool in_node)
{
    endpoint_t *endpoint = worker_endpoint(worker, process);
    endpoint = endpoint != NULL ? endpoint : add_endpoint(worker, process, in_node);
    if (endpoint == NULL || endpoint->handle != NULL) {
        return endpoint;
    }
    const ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                  UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                    .address = address,
                                    .err_handler = {on_endpoint_error, endpoint}};
    return UCX(ucp_ep_create, worker->handle, &params, &endpoint->handle) ? endpoint : NULL;
}

static bool subscribe(worker_t *worker, am_id_t id, ucp_am_recv_callback_t callback, void *argument)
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

bool worker_on_message(worker_t *worker, am_id_t id, ucp_am_recv_callback_t callback)
{
    return subscribe(worker, id, callback, worker);
}

static ucs_status_t on_control(void *argument, const void *header, size_t header_bytes,
                               void *payload, size_t bytes, const ucp_am_recv_param_t *param)
{
    (void)payload, (void)bytes, (void)param;
    const struct subscription *subscription = argument;
    _Alignas(max_align_t) char aligned[MOST_CONTROL_BYTES];
    memcpy(aligned, header, MIN(header_bytes, sizeof aligned));
    subscription->handler(subscription->worker, aligned);
    return UCS_OK;
}

bool worker_on_control(worker_t *worker, am_id_t id, control_handler_fn *handler)
{
    worker->subscriptions[id] = (struct subscription){worker, handler};
    return subscribe(worker, id, on_control, &worker->subscriptions[id]);
}

static void on_control_sent(void *request, ucs_status_t status, void *copy)
{
    (void)status; /* a failed endpoint reports itself */
    free(copy);
    ucp_request_free(request);
}

bool control_send(endpoint_t *endpoint, am_id_t id, const void *control, size_t bytes)
{
    assert(bytes <= MOST_CONTROL_BYTES);
    /* It usually leaves at once, and then needs no copy. */
    const ucp_request_param_t at_once = {.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL};
    if (ucp_am_send_nbx(endpoint->handle, id, control, bytes, NULL, 0, &at_once) == NULL) {
        return true;
    }
    void *copy = allocate(1, bytes);
    if (copy == NULL) {
        return false;
    }
    const ucp_request_param_t param = {.op_attr_mask =
                                           UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                                       .cb.send = on_control_sent,
                                       .user_data = memcpy(copy, control, bytes)};
    ucs_status_ptr_t request = ucp_am_send_nbx(endpoint->handle, id, copy, bytes, NULL, 0, &param);
    if (UCS_PTR_IS_PTR(request)) {
        return true;
    }
    free(copy);
    return ucx_check(UCS_PTR_STATUS(request), "ucp_am_send_nbx");
}

static void endpoint_destroy(endpoint_t *endpoint)
{
    free(endpoint->imports.items);
    free(endpoint->exports.items);
    free(endpoint);
}

static void on_closed(void *request, ucs_status_t status, void *endpoint)
{
    (void)status; /* a peer that has left already is as good as one that answered */
    ((endpoint_t *)endpoint)->worker->endpoints_closing--;
    endpoint_destroy(endpoint);
    ucp_request_free(request);
}

static void begin_closing(void *argument)
{
    endpoint_t *endpoint = argument;
    ucp_request_param_t param = watched_request(endpoint, false);
    param.cb.send = on_closed;
    if (endpoint->handle != NULL && UCS_PTR_IS_PTR(ucp_ep_close_nbx(endpoint->handle, &param))) {
        endpoint->worker->endpoints_closing++;
    } else {
        endpoint_destroy(endpoint);
    }
}

/* UCX takes a peer that has left first for an error. */
static ucs_log_func_rc_t hush(const char *file, unsigned line, const char *function,
                              ucs_log_level_t level, const ucs_log_component_config_t *component,
                              const char *format, va_list arguments)
{
    (void)file, (void)line, (void)function, (void)component, (void)format, (void)arguments;
    return level == UCS_LOG_LEVEL_ERROR ? UCS_LOG_FUNC_RC_STOP : UCS_LOG_FUNC_RC_CONTINUE;
}

static void close_endpoints(worker_t *worker)
{
    ucs_log_push_handler(hush);
    tdestroy(worker->endpoints, begin_closing);
    worker->endpoints = NULL;
    const double deadline = clock_seconds() + CLOSE_SECONDS;
    while (worker->endpoints_closing > 0 && clock_seconds() < deadline) {
        if (ucp_worker_progress(worker->handle) == 0) {
            sched_yield();
        }
    }
    ucs_log_pop_handler();
}

void worker_stop(worker_t *worker)
{
    if (worker->handle != NULL) {
        close_endpoints(worker);
    }
    /* UCX may abort if it is torn down under orphans. */
    if (worker->handle != NULL && !worker->has_orphans) {
        for (int kind = 0; kind < ADDRESS_KINDS; kind++) {
            if (worker->address[kind] != NULL) {
                ucp_worker_release_address(worker->handle, worker->address[kind]);
            }
        }
        ucp_worker_destroy(worker->handle);
    }
    if (worker->context != NULL && !worker->has_orphans) {
        ucp_cleanup(worker->context);
    }
    *worker = (worker_t){0};
}

bool ucx_is_recent(void)
{
    unsigned major;
    unsigned minor;
    unsigned release;
    ucp_get_version(&major, &minor, &release);
    return major > 1 || minor >= 21;
}

bool worker_supports_cuda(const worker_t *worker)
{
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    return ucp_context_query(worker->context, &attributes) == UCS_OK &&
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
