#include "engine/worker.h"

#include <sched.h>
#include <search.h>
#include <stdio.h>

#include "support/array.h"
#include "support/clock.h"
#include "support/fault.h"

enum {
    CLOSE_SECONDS = 3
};

worker_t worker;

static ucp_context_h context;
static void *endpoint_tree;
static ARRAY(endpoint_t *) endpoints;
static bool has_failures;

bool ucx_check(ucs_status_t status, const char *function)
{
    return status == UCS_OK || FAIL("%s failed: %s", function, ucs_status_string(status));
}

/* UCX would use one NIC for eager messages and two for the rest. The user's own value stands. */
static bool use_all_rails(ucp_config_t *config)
{
    static const char *const variables[] = {"UCX_MAX_EAGER_RAILS", "UCX_MAX_RNDV_RAILS"};
    bool ok = true;
    for (int i = 0; ok && i < LENGTH(variables); i++) {
        ok = getenv(variables[i]) != NULL ||
             UCX(ucp_config_modify, config, variables[i] + strlen("UCX_"), "4");
    }
    return ok;
}

static bool create_context(void)
{
    const ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                 .features = UCP_FEATURE_AM};
    ucp_config_t *config;
    if (!UCX(ucp_config_read, NULL, NULL, &config)) {
        return false;
    }
    const bool created = use_all_rails(config) && UCX(ucp_init, &params, config, &context);
    ucp_config_release(config);
    return created;
}

/*
 * UCP tells which devices it opened only in print, in lines that end with "transport/device". A
 * misreading costs speed and nothing else.
 */
static bool count_nics(void)
{
    char *text = NULL;
    size_t bytes;
    FILE *stream = open_memstream(&text, &bytes);
    if (stream == NULL) {
        return FAIL("out of host memory while listing UCX's devices");
    }
    ucp_context_print_info(context, stream);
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
    worker.sockets = rdma == 0;
    worker.nics = GREATER(worker.sockets ? tcp : rdma, 1);
    return printed || FAIL("out of host memory while listing UCX's devices");
}

static bool query_address(address_kind_t kind)
{
    ucp_worker_attr_t attributes = {
        .field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
        .address_flags = kind == ADDRESS_NETWORK ? UCP_WORKER_ADDRESS_FLAG_NET_ONLY : 0};
    if (!UCX(ucp_worker_query, worker.handle, &attributes)) {
        return false;
    }
    worker.address[kind] = attributes.address;
    worker.address_bytes[kind] = attributes.address_length;
    return true;
}

bool worker_start(uint64_t process)
{
    const ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                        .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    worker.process = process;
    const bool started = create_context() && count_nics() &&
                         UCX(ucp_worker_create, context, &params, &worker.handle) &&
                         query_address(ADDRESS_IN_NODE) && query_address(ADDRESS_NETWORK);
    if (!started) {
        worker_stop();
    }
    return started;
}

static int compare_endpoints(const void *a, const void *b)
{
    return COMPARE(((const endpoint_t *)a)->process, ((const endpoint_t *)b)->process);
}

endpoint_t *worker_endpoint(uint64_t process)
{
    const endpoint_t key = {.process = process};
    endpoint_t **found = tfind(&key, &endpoint_tree, compare_endpoints);
    return found != NULL ? *found : NULL;
}

static void note_failure(void *endpoint, ucp_ep_h handle, ucs_status_t status)
{
    (void)handle;
    ((endpoint_t *)endpoint)->failure = status;
    has_failures = true;
}

bool worker_has_failures(void)
{
    return has_failures;
}

endpoint_t *worker_connect(uint64_t process, const void *address)
{
    endpoint_t *endpoint = worker_endpoint(process);
    if (endpoint == NULL) {
        endpoint = allocate(1, sizeof *endpoint);
        if (endpoint != NULL) {
            endpoint->process = process;
        }
        if (endpoint == NULL || tsearch(endpoint, &endpoint_tree, compare_endpoints) == NULL ||
            !ARRAY_PUSH(endpoints, endpoint)) {
            if (endpoint != NULL) {
                tdelete(endpoint, &endpoint_tree, compare_endpoints);
            }
            free(endpoint);
            fault_record("out of host memory for an endpoint");
            return NULL;
        }
    }
    const ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                  UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                    .address = address,
                                    .err_handler = {note_failure, endpoint}};
    return endpoint->handle != NULL || UCX(ucp_ep_create, worker.handle, &params, &endpoint->handle)
               ? endpoint
               : NULL;
}

static void count_closed(void *request, ucs_status_t status, void *closing)
{
    (void)status; /* a peer that has left already is as good as one that answered */
    --*(int *)closing;
    ucp_request_free(request);
}

static void close_endpoints(void)
{
    static int closing; /* a late callback may come after this function has given up */
    const ucp_request_param_t param = {.op_attr_mask =
                                           UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                                       .cb.send = count_closed,
                                       .user_data = &closing};
    for (int i = 0; i < endpoints.count; i++) {
        if (endpoints.items[i]->handle != NULL) {
            closing += UCS_PTR_IS_PTR(ucp_ep_close_nbx(endpoints.items[i]->handle, &param));
            endpoints.items[i]->handle = NULL;
        }
    }
    const double deadline = clock_seconds() + CLOSE_SECONDS;
    while (closing > 0 && clock_seconds() < deadline) {
        if (ucp_worker_progress(worker.handle) == 0) {
            sched_yield();
        }
    }
}

void worker_stop(void)
{
    if (worker.handle != NULL) {
        close_endpoints();
        for (int kind = 0; kind < ADDRESS_KINDS; kind++) {
            if (worker.address[kind] != NULL) {
                ucp_worker_release_address(worker.handle, worker.address[kind]);
            }
        }
        ucp_worker_destroy(worker.handle);
    }
    if (context != NULL) {
        ucp_cleanup(context);
    }
    tdestroy(endpoint_tree, free);
    free(endpoints.items);
    memset(&endpoints, 0, sizeof endpoints);
    worker = (worker_t){0};
    endpoint_tree = NULL;
    context = NULL;
}

bool worker_supports_cuda(void)
{
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    return ucp_context_query(context, &attributes) == UCS_OK &&
           (attributes.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA)) != 0;
}

bool worker_recognises_cuda(void *device_memory, size_t bytes)
{
    const ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                       UCP_MEM_MAP_PARAM_FIELD_LENGTH,
                                         .address = device_memory,
                                         .length = bytes};
    ucp_mem_h memory;
    if (ucp_mem_map(context, &params, &memory) != UCS_OK) {
        return false;
    }
    ucp_mem_attr_t attributes = {.field_mask = UCP_MEM_ATTR_FIELD_MEM_TYPE};
    const bool recognised =
        ucp_mem_query(memory, &attributes) == UCS_OK && attributes.mem_type == UCS_MEMORY_TYPE_CUDA;
    return ucp_mem_unmap(context, memory) == UCS_OK && recognised;
}
