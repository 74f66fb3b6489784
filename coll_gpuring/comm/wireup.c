#include "comm/wireup.h"

#include <assert.h>

#include "comm/context.h"
#include "cuda/links.h"
#include "ompi/selection.h"
#include "settings/current.h"
#include "support/error.h"
#include "support/log.h"
#include "transport/nics.h"

typedef struct {
    place_t place;
    uint32_t nics;
    bool sockets, pcie;
    claim_t claim;
} rank_info_t;

static const rank_info_t *info_of(const wireup_t *wireup, int rank)
{
    return gathering_item(&wireup->infos, rank);
}

/*
 * For the cost model. It does not ask a UCX that only GPU data would start, so the schedules do not
 * depend on whether a communicator's first call is on the host.
 */
static void describe_network(const wireup_t *wireup, rank_info_t *info)
{
    if (comm_is_in_one_node(wireup->comm)) {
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

static bool offer_own_info(wireup_t *wireup, const claim_t *claim, gpu_t *gpu)
{
    gpu_links_t links = {0};
    if (wireup->size > 1 && !gpu_find_links(gpu, &links)) {
        return false;
    }
    const greeting_t *greeting = &wireup->meetings.greeting;
    rank_info_t own = {{greeting->pod, greeting->node, links.island, links.identity},
                       .pcie = links.lacks_nvlink,
                       .claim = *claim};
    describe_network(wireup, &own);
    return gathering_begin(&wireup->infos, wireup->private_comm, TAG_WIREUP, &own, sizeof own);
}

wireup_t *wireup_create(ompi_communicator_t *comm, ompi_communicator_t *private_comm)
{
    wireup_t *wireup = allocate(1, sizeof *wireup);
    if (wireup == NULL) {
        return NULL;
    }
    *wireup = (wireup_t){comm, private_comm, ompi_comm_rank(comm), .size = ompi_comm_size(comm)};
    if (wireup->size == 1) {
        return wireup;
    }
    wireup->team = team_open(&gpuring.worker, wireup->rank, wireup->size);
    if (wireup->team == NULL) {
        free(wireup);
        return NULL;
    }
    meetings_init(&wireup->meetings, private_comm, wireup->team);
    wireup->connections = (connections_t){private_comm, .team = wireup->team};
    return wireup;
}

void wireup_abandon(wireup_t *wireup)
{
    gathering_abandon(&wireup->infos);
    meetings_abandon(&wireup->meetings);
}

/* Open MPI may have closed its point-to-point layer by now. */
void wireup_destroy(wireup_t *wireup)
{
    gathering_end(&wireup->infos);
    topology_destroy(wireup->topology);
    connections_release(&wireup->connections);
    team_close(wireup->team);
    free(wireup);
}

static void log_topology(const wireup_t *wireup)
{
    const topology_t *topology = wireup->topology;
    LOG(VERBOSE_START, "%s: rank %d of %d; nodes: %d; pods: %d; most ranks on one GPU: %d%s",
        communicator_name(wireup->comm), wireup->rank, wireup->size, topology->nodes.clusters,
        topology->pods.clusters, topology->ranks_per_gpu,
        topology->split_nodes ? "; some GPUs of a node lack peer access" : "");
}

static bool compare_claims(const wireup_t *wireup)
{
    for (int rank = 0; rank < wireup->size; rank++) {
        if (!claims_agree(wireup->comm, rank, &info_of(wireup, rank)->claim, wireup->rank,
                          &info_of(wireup, wireup->rank)->claim)) {
            return false;
        }
    }
    return true;
}

static topology_t *place_ranks(const wireup_t *wireup)
{
    bool islands_known = true;
    for (int rank = 0; rank < wireup->size; rank++) {
        islands_known &= info_of(wireup, rank)->place.island != 0;
    }
    place_t *places = allocate((size_t)wireup->size, sizeof *places);
    if (places == NULL) {
        return NULL;
    }
    for (int rank = 0; rank < wireup->size; rank++) {
        places[rank] = info_of(wireup, rank)->place;
        places[rank].island = islands_known ? places[rank].island : 0;
    }
    topology_t *topology = topology_create(places, wireup->size);
    free(places);
    return topology;
}

static void describe_links(wireup_t *wireup)
{
    topology_t *topology = wireup->topology;
    uint32_t nics = UINT32_MAX;
    for (int rank = 0; rank < wireup->size; rank++) {
        const rank_info_t *info = info_of(wireup, rank);
        topology->sockets |= info->sockets;
        topology->pcie |= info->pcie;
        nics = MIN(nics, info->nics);
    }
    topology->nics = (int)MAX(nics, 1);
}

static bool read_infos(wireup_t *wireup)
{
    if (!compare_claims(wireup)) {
        return false;
    }
    wireup->topology = place_ranks(wireup);
    if (wireup->topology == NULL) {
        return false;
    }
    describe_links(wireup);
    log_topology(wireup);
    gathering_end(&wireup->infos);
    return true;
}

bool wireup_meet(wireup_t *wireup, int rank)
{
    assert(engine_is_held());
    peer_t *peer = team_peer(wireup->team, rank);
    return peer != NULL && (peer->is_greeted || meeting_begin(&wireup->meetings, peer));
}

bool wireup_gather(wireup_t *wireup, const claim_t *claim, gpu_t *gpu)
{
    assert(engine_is_held());
    if (wireup->topology != NULL) {
        return true;
    }
    if (!gathering_has_begun(&wireup->infos) && !offer_own_info(wireup, claim, gpu)) {
        return false;
    }
    bool is_complete;
    if (!gathering_progress(&wireup->infos, &is_complete)) {
        return false;
    }
    return !is_complete || read_infos(wireup);
}

void wireup_mark_awaited(const wireup_t *wireup, bool *awaited)
{
    oob_mark_ranks(&wireup->infos.oob, awaited);
    meetings_mark_awaited(&wireup->meetings, awaited);
}
