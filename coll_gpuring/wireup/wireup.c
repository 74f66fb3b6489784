#include "wireup/wireup.h"

#include <assert.h>

#include "cuda/links.h"
#include "ompi/selection.h"
#include "settings/current.h"
#include "state/context.h"
#include "support/error.h"
#include "support/log.h"
#include "transport/nics.h"

static const rank_info_t *info_of(const wireup_t *wireup, int rank)
{
    return gathering_item(&wireup->infos, rank);
}

/* Slurm gives the switches from the root down, and then the node. */
static uint64_t own_pod(void)
{
    const char *path = getenv("SLURM_TOPOLOGY_ADDR");
    const char *node = path != NULL ? strrchr(path, '.') : NULL;
    if (settings.pod != 0 || node == NULL) {
        return settings.pod;
    }
    string_t switches = {""};
    string_add(&switches, "%.*s", (int)(node - path), path);
    return text_hash(switches.text);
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

static bool offer_own_info(const module_t *module, const full_signature_t *signature, gpu_t *gpu)
{
    gpu_links_t links = {0};
    if (module->team != NULL && !gpu_find_links(gpu, &links)) {
        return false;
    }
    rank_info_t own = module->wireup->handshakes.own;
    own.place.island = links.island;
    own.place.gpu = links.identity;
    own.pcie = links.lacks_nvlink;
    own.signature = *signature;
    describe_network(module, &own);
    return gathering_begin(&module->wireup->infos, module->private_comm, TAG_WIREUP, &own,
                           sizeof own);
}

bool wireup_open(module_t *module)
{
    if (module->wireup != NULL) {
        return true;
    }
    const int size = ompi_comm_size(module->comm);
    wireup_t *wireup = allocate(1, sizeof *wireup);
    if (wireup == NULL) {
        return false;
    }
    if (size > 1) {
        team_t *team = module->team =
            team_open(&gpuring.worker, ompi_comm_rank(module->comm), size);
        if (team == NULL) {
            free(wireup);
            return false;
        }
        const rank_info_t own = {gpuring.worker.process, team->id,
                                 .place = {.pod = own_pod(), .node = text_hash(own_node_name())},
                                 .signature.settings = settings.fingerprints};
        wireup->handshakes = (handshakes_t){module->private_comm, team, .own = own};
        wireup->connections = (connections_t){module->private_comm, .team = team};
    }
    module->wireup = wireup;
    return true;
}

static topology_t *place_ranks(const wireup_t *wireup, int size)
{
    bool islands_known = true;
    for (int rank = 0; rank < size; rank++) {
        islands_known &= info_of(wireup, rank)->place.island != 0;
    }
    place_t *places = allocate((size_t)size, sizeof *places);
    if (places == NULL) {
        return NULL;
    }
    for (int rank = 0; rank < size; rank++) {
        places[rank] = info_of(wireup, rank)->place;
        if (!islands_known) {
            places[rank].island = 0;
        }
    }
    topology_t *topology = topology_create(places, size);
    free(places);
    return topology;
}

static bool read_infos(const module_t *module)
{
    wireup_t *wireup = module->wireup;
    const int own = ompi_comm_rank(module->comm);
    const int size = ompi_comm_size(module->comm);
    for (int rank = 0; rank < size; rank++) {
        if (!full_signatures_agree(module->comm, rank, &info_of(wireup, rank)->signature, own,
                                   &info_of(wireup, own)->signature)) {
            return false;
        }
    }
    topology_t *topology = wireup->topology = place_ranks(wireup, size);
    if (topology == NULL) {
        return false;
    }
    uint32_t nics = UINT32_MAX;
    for (int rank = 0; rank < size; rank++) {
        const rank_info_t *info = info_of(wireup, rank);
        topology->sockets |= info->sockets;
        topology->pcie |= info->pcie;
        nics = MIN(nics, info->nics);
    }
    topology->nics = (int)MAX(nics, 1);
    gathering_end(&wireup->infos);
    LOG(VERBOSE_START, "%s: rank %d of %d; nodes: %d; pods: %d; most ranks on one GPU: %d%s",
        communicator_name(module->comm), own, size, topology->nodes.clusters,
        topology->pods.clusters, topology->ranks_per_gpu,
        topology->split_nodes ? "; some GPUs of a node lack peer access" : "");
    return true;
}

bool wireup_gather(module_t *module, const full_signature_t *signature, gpu_t *gpu)
{
    assert(engine_is_held());
    if (!wireup_open(module)) {
        return false;
    }
    wireup_t *wireup = module->wireup;
    if (wireup->topology != NULL) {
        return true;
    }
    if (!gathering_has_begun(&wireup->infos) && !offer_own_info(module, signature, gpu)) {
        return false;
    }
    bool is_complete;
    if (!gathering_progress(&wireup->infos, &is_complete)) {
        return false;
    }
    if (!is_complete) {
        return true;
    }
    return read_infos(module);
}

void wireup_mark_awaited(const module_t *module, bool *awaited)
{
    if (module->wireup != NULL) {
        oob_mark_ranks(&module->wireup->infos.oob, awaited);
        handshakes_mark_awaited(&module->wireup->handshakes, awaited);
    }
}

void wireup_abandon(const module_t *module)
{
    if (module->wireup != NULL) {
        gathering_abandon(&module->wireup->infos);
        handshakes_abandon(&module->wireup->handshakes);
    }
}

void wireup_close(module_t *module)
{
    wireup_t *wireup = module->wireup;
    if (wireup == NULL) {
        return;
    }
    gathering_end(&wireup->infos);
    topology_destroy(wireup->topology);
    connections_release(&wireup->connections);
    team_close(module->team);
    free(wireup);
    module->wireup = NULL;
    module->team = NULL;
}
