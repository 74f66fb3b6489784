/* Starts the worker. */
#include "transport/worker.h"

#include <assert.h>
#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

#include "support/error.h"
#include "support/log.h"
#include "support/symbols.h"
#include "support/text.h"
#include "transport/configuration.h"
#include "transport/nics.h"
#include "transport/process_state.h"

static bool cuda_is_initialised(void)
{
    int (*count_devices)(int *) =
        (__typeof__(count_devices))find_loaded_symbol("/libcuda.so", "cuDeviceGetCount");
    int count;
    return count_devices != NULL && count_devices(&count) == 0;
}

/* UCX looks for its modules beside its libraries. */
static bool ucx_has_cuda_module(void)
{
    Dl_info library;
    char *own_path =
        dladdr(ucx.ucs_config_global_list, &library) != 0 ? strdup(library.dli_fname) : NULL;
    char *path = NULL;
    if (own_path != NULL && asprintf(&path, "%s/ucx/libuct_cuda.so.0", dirname(own_path)) < 0) {
        path = NULL;
    }
    const bool exists = path != NULL && access(path, F_OK) == 0;
    free(path);
    free(own_path);
    return exists;
}

/*
 * UCX's CUDA module calls cuInit as it is loaded, after which CUDA_VISIBLE_DEVICES has no effect
 * and a forked child cannot use a GPU. The module gda links it. UCX loads its modules once per
 * process, so one that others use keeps them all, as does a job whose GPU data may not bounce.
 */
static bool withhold_cuda(worker_t *worker, const job_t *job, const variables_t *variables)
{
    worker->precedes_cuda = !ucx.is_shared && !job->forbids_bouncing &&
                            variable_is_default(variables, "MODULES") && ucx_has_cuda_module() &&
                            !cuda_is_initialised();
    return !worker->precedes_cuda ||
           (UCX(ucs_global_opts_set_value, "MODULES", "^cuda,gda") &&
            UCX(ucs_global_opts_set_value, "WARN_UNUSED_ENV_VARS", "n") /* such as the module's */);
}

/* By the job's size UCX chooses between RC, DC and UD, and by the node's it shares bandwidth. */
static bool create_context(worker_t *worker, const job_t *job, const variables_t *variables)
{
    const ucp_params_t params = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS |
                      UCP_PARAM_FIELD_ESTIMATED_NUM_PPN,
        .features = UCP_FEATURE_AM | (ucx_is_recent() ? UCP_FEATURE_RMA : 0),
        .estimated_num_eps = (size_t)job->ranks,
        .estimated_num_ppn = (size_t)job->ranks_on_node};
    ucp_config_t *config = configuration_create(variables, worker, job->ranks_on_node);
    if (config == NULL) {
        return false;
    }
    const ucs_status_t status =
        ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &params, config, &worker->context);
    ucp_config_release(config);
    return ucx_check(status, "ucp_init");
}

static bool count_nics(worker_t *worker)
{
    char *listing = NULL;
    size_t bytes;
    FILE *stream = open_memstream(&listing, &bytes);
    if (stream != NULL) {
        ucp_context_print_info(worker->context, stream);
    }
    const bool printed = stream != NULL && fclose(stream) == 0;
    if (printed) {
        const nics_t nics = nics_from_listing(listing);
        worker->sockets = nics.rdma == 0;
        worker->nics = MAX(worker->sockets ? nics.tcp : nics.rdma, 1);
        worker->rdma_domains = nics.rdma_domains;
    }
    free(listing);
    return printed || FAIL("out of host memory while listing UCX's devices");
}

/* UCX spreads only messages of several segments over its NICs, which it lists only once it runs. */
static bool create_context_for_nics(worker_t *worker, const job_t *job,
                                    const variables_t *variables)
{
    worker->wide_segments = ucx_is_recent() && variable_is_default(variables, "TCP_RX_SEG_SIZE");
    if (!create_context(worker, job, variables) || !count_nics(worker)) {
        return false;
    }
    if (!worker->wide_segments || !worker->sockets || worker->nics == 1) {
        return true;
    }
    ucp_cleanup(worker->context);
    worker->context = NULL;
    worker->wide_segments = false;
    return create_context(worker, job, variables);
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

static phrase_t describe_worker(const worker_t *worker)
{
    const char *cuda = worker_supports_cuda(worker) ? "with" : "without";
    const char *network = worker->sockets ? "TCP" : "RDMA";
    return phrase_of("UCX %s, %s CUDA support; network: %s; NICs: %d", ucp_get_version_string(),
                     cuda, network, worker->nics);
}

static bool create_worker(worker_t *worker, const job_t *job)
{
    const ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                        .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    variables_t variables;
    const bool created = variables_read(&variables) && withhold_cuda(worker, job, &variables) &&
                         create_context_for_nics(worker, job, &variables) &&
                         UCX(ucp_worker_create, worker->context, &params, &worker->handle) &&
                         query_address(worker, ADDRESS_IN_NODE) &&
                         query_address(worker, ADDRESS_NETWORK);
    variables_release(&variables);
    return created;
}

bool worker_start(worker_t *worker, const job_t *job)
{
    assert(ucx.library != NULL);
    process_state_t state;
    if (!process_state_set_aside(&state, NULL, NULL)) {
        return false;
    }
    const bool created = create_worker(worker, job);
    if (!process_state_restore(&state) || !created) {
        worker_stop(worker);
        return false;
    }
    LOG(VERBOSE_START, "%s", describe_worker(worker).text);
    return true;
}
