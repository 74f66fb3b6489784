#include "wireup/survey.h"

#include "cuda/links.h"
#include "ompi/selection.h"
#include "settings/current.h"
#include "state/context.h"
#include "support/error.h"
#include "support/log.h"
#include "transport/nics.h"
#include "wireup/connection.h"
#include "wireup/warm_up.h"

typedef struct {
    rank_info_t info;
    offered_pools_t pools; /* which travel only in one node */
} item_t;

static const rank_info_t *info_of(const survey_t *survey, int rank)
{
    return gathering_item(&survey->infos, rank);
}

static bool warms_up(const module_t *module)
{
    return module->in_one_node && module->team != NULL && settings.tuning.model.mapping;
}

/*
 * For the cost model. It does not ask a UCX that only GPU data would start, so the schedules do not
 * depend on whether a communicator's first call is on the host.
 */
static void describe_network(const module_t *module, rank_info_t *info)
{
    if (module->in_one_node) {
        info->sockets = true;
    } else if (network_is_ucx() && context_start_transport()) {
        info->sockets = gpuring.worker.sockets;
        info->nics = (uint32_t)gpuring.worker.nics;
    } else if (!pml_has_fabric()) {
        const int ports =
            settings.transport != TRANSPORT_PML
                ? nics_count_rdma_ports("/sys/class/infiniband", getenv("UCX_NET_DEVICES"))
                : 0;
        info->sockets = ports == 0;
        info->nics = (uint32_t)(info->sockets ? pml_socket_count() : ports);
    }
    info->sockets &= !settings.tcp_as_rdma;
}

/*
 * Across nodes no later survey could be agreed on, so a call on the host names the GPU of the
 * current context. In one node it names none, and does not pay for asking NVML.
 */
static bool describe_gpu(const surveyor_t *surveyor, rank_info_t *info)
{
    const module_t *module = surveyor->module;
    info->has_driver = gpu_driver_is_installed();
    if (module->team == NULL || (module->in_one_node && surveyor->described == NULL)) {
        return true;
    }
    gpu_links_t links;
    if (!gpu_find_links(surveyor->described, &links)) {
        return false;
    }
    info->place.island = links.island;
    info->place.gpu = links.identity;
    info->place.host_bridge = links.host_bridge;
    info->place.clique = links.clique;
    info->has_mps = links.has_mps;
    return true;
}

static bool offer_own_item(survey_t *survey, const surveyor_t *surveyor)
{
    const module_t *module = surveyor->module;
    item_t own = {.info = surveyor->handshakes->own};
    own.info.signature = *surveyor->signature;
    describe_network(module, &own.info);
    if (!describe_gpu(surveyor, &own.info)) {
        return false;
    }
    if (warms_up(module) && surveyor->gpu != NULL && !warm_up_offer(surveyor->gpu, &own.pools)) {
        return false;
    }
    return gathering_begin(&survey->infos, module->private_comm, surveyor->tag, &own,
                           module->in_one_node ? sizeof own : sizeof own.info);
}

static bool compare_infos(survey_t *survey, const module_t *module)
{
    const int own = ompi_comm_rank(module->comm);
    bool have_drivers = true;
    survey->has_gpus = true;
    for (int rank = 0; rank < ompi_comm_size(module->comm); rank++) {
        const rank_info_t *info = info_of(survey, rank);
        if (!full_signatures_agree(module->comm, rank, &info->signature, own,
                                   &info_of(survey, own)->signature)) {
            return false;
        }
        survey->has_gpus &= info->place.gpu != 0;
        have_drivers &= info->has_driver;
    }
    survey->may_find_gpus =
        !survey->has_gpus && have_drivers && module->in_one_node && module->team != NULL;
    return true;
}

static bool warm_up(const survey_t *survey, const surveyor_t *surveyor, bool *is_warm)
{
    if (!warm_up_connect(surveyor->handshakes, is_warm)) {
        return false;
    }
    const team_t *team = surveyor->module->team;
    for (int rank = 0; *is_warm && rank < team->size; rank++) {
        const item_t *item = gathering_item(&survey->infos, rank);
        if (rank != team->rank && !warm_up_import(team->peers[rank], surveyor->gpu, &item->pools)) {
            return false;
        }
    }
    return true;
}

static topology_t *place_ranks(const survey_t *survey, int size)
{
    bool islands_known = true;
    for (int rank = 0; rank < size; rank++) {
        islands_known &= info_of(survey, rank)->place.island != 0;
    }
    place_t *places = allocate((size_t)size, sizeof *places);
    if (places == NULL) {
        return NULL;
    }
    for (int rank = 0; rank < size; rank++) {
        const place_t *place = &info_of(survey, rank)->place;
        places[rank] =
            survey->has_gpus ? *place : (place_t){.pod = place->pod, .node = place->node};
        if (!islands_known) {
            places[rank].island = 0;
        }
    }
    topology_t *topology = topology_create(places, size);
    free(places);
    return topology;
}

static void log_topology(const module_t *module, const topology_t *topology)
{
    string_t gpus = {""};
    if (topology->pcie) {
        string_add(&gpus, "; PCIe%s%s", topology->has_bridges ? " with several host bridges" : "",
                   topology->cliques.largest > topology->ranks_per_gpu
                       ? ", and NVLink between some GPUs"
                       : "");
    }
    if (topology->split_nodes) {
        string_add(&gpus, "; some GPUs of a node lack peer access");
    }
    log_line("%s: rank %d of %d; nodes: %d; pods: %d; most ranks on one GPU: %d%s",
             communicator_name(module->comm), ompi_comm_rank(module->comm), topology->size,
             topology->nodes.clusters, topology->pods.clusters, topology->ranks_per_gpu, gpus.text);
}

static bool conclude(survey_t *survey, const module_t *module)
{
    const int size = ompi_comm_size(module->comm);
    topology_t *topology = survey->topology = place_ranks(survey, size);
    if (topology == NULL) {
        return false;
    }
    uint32_t nics = UINT32_MAX;
    topology->has_gpus = survey->has_gpus;
    topology->has_mps = true;
    for (int rank = 0; rank < size; rank++) {
        const rank_info_t *info = info_of(survey, rank);
        topology->sockets |= info->sockets;
        topology->has_mps &= info->has_mps;
        nics = MIN(nics, info->nics);
    }
    topology->nics = (int)MAX(nics, 1);
    gathering_end(&survey->infos);
    if (log_is_on(VERBOSE_START)) {
        log_topology(module, topology);
    }
    return true;
}

bool survey_progress(survey_t *survey, const surveyor_t *surveyor)
{
    const module_t *module = surveyor->module;
    if (survey->topology != NULL) {
        return true;
    }
    if (!gathering_has_begun(&survey->infos) && !offer_own_item(survey, surveyor)) {
        return false;
    }
    bool is_complete;
    if (!gathering_progress(&survey->infos, &is_complete)) {
        return false;
    }
    if (!is_complete) {
        return true;
    }
    if (!compare_infos(survey, module)) {
        return false;
    }
    if (survey->has_gpus && warms_up(module) && !warm_up(survey, surveyor, &is_complete)) {
        return false;
    }
    if (!is_complete) {
        return true;
    }
    return conclude(survey, module);
}

void survey_release(survey_t *survey)
{
    gathering_end(&survey->infos);
    topology_destroy(survey->topology);
}
