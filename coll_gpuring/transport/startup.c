/* Starts the worker. */
#include "transport/worker.h"

#include <assert.h>
#include <stdio.h>

#include "support/error.h"
#include "support/log.h"
#include "support/text.h"
#include "transport/configuration.h"
#include "transport/nics.h"
#include "transport/process_state.h"

/* By the number of endpoints UCX chooses between RC, DC and UD, and by the node's ranks it shares
 * bandwidth. */
static bool create_context(worker_t *worker, const job_t *job, const variables_t *variables,
                           const nics_t *nics)
{
    const int endpoints = nics_expected_endpoints(nics, job->ranks);
    const ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES |
                                               UCP_PARAM_FIELD_ESTIMATED_NUM_EPS |
                                               UCP_PARAM_FIELD_ESTIMATED_NUM_PPN,
                                 .features = UCP_FEATURE_AM,
                                 .estimated_num_eps = (size_t)endpoints,
                                 .estimated_num_ppn = (size_t)job->ranks_on_node};
    ucp_config_t *config = configuration_create(variables, job->ranks_on_node, nics->has_tcp);
    if (config == NULL) {
        return false;
    }
    const ucs_status_t status =
        ucx.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &params, config, &worker->context);
    ucx.ucp_config_release(config);
    return ucx_check(status, "ucp_init");
}

static bool list_nics(const worker_t *worker, nics_t *nics)
{
    char *listing = NULL;
    size_t bytes;
    FILE *stream = open_memstream(&listing, &bytes);
    if (stream != NULL) {
        ucx.ucp_context_print_info(worker->context, stream);
    }
    const bool printed = stream != NULL && fclose(stream) == 0;
    if (printed) {
        *nics = nics_from_listing(listing);
    }
    free(listing);
    if (!printed) {
        return FAIL("out of host memory while listing UCX's devices");
    }
    return true;
}

/* UCX lists its NICs only once it runs, so it starts again if they are not the usual ones. */
static bool create_context_for_nics(worker_t *worker, const job_t *job,
                                    const variables_t *variables)
{
    const nics_t usual = {.has_tcp = true, .has_dc = true};
    nics_t nics = {0};
    if (!create_context(worker, job, variables, &usual) || !list_nics(worker, &nics)) {
        return false;
    }
    worker->sockets = nics.rdma == 0;
    worker->nics = MAX(worker->sockets ? nics.tcp : nics.rdma, 1);
    worker->rdma_domains = nics.rdma_domains;
    if (nics.has_tcp && nics_expected_endpoints(&nics, job->ranks) == job->ranks) {
        return true;
    }
    ucx.ucp_cleanup(worker->context);
    worker->context = NULL;
    return create_context(worker, job, variables, &nics);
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

static string_t describe_worker(const worker_t *worker)
{
    const char *cuda = worker_supports_cuda(worker) ? "with" : "without";
    const char *network = worker->sockets ? "TCP" : "RDMA";
    return string_of("UCX %s, %s CUDA support; network: %s; NICs: %d", ucx.ucp_get_version_string(),
                     cuda, network, worker->nics);
}

static bool create_worker(worker_t *worker, const job_t *job)
{
    const ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                        .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    variables_t variables;
    const bool created =
        variables_read(&variables) && create_context_for_nics(worker, job, &variables) &&
        UCX(ucp_worker_create, worker->context, &params, &worker->handle) &&
        query_address(worker, ADDRESS_IN_NODE) && query_address(worker, ADDRESS_NETWORK);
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
        return false;
    }
    LOG(VERBOSE_START, "%s", describe_worker(worker).text);
    return true;
}
