#include "comm/wireup.h"

#include <assert.h>

#include "comm/context.h"
#include "cuda/links.h"
#include "settings/current.h"
#include "support/error.h"
#include "support/log.h"

struct rank_info {
    place_t place;
    uint64_t process;
    uint64_t team;
    uint32_t address_bytes[ADDRESS_KINDS];
    uint32_t nics;
    bool sockets, wide_segments, pcie;
    claim_t claim;
};

static const rank_info_t *info_of(const wireup_t *wireup, int rank)
{
    const int index = wrap(rank - wireup->rank, wireup->size);
    assert(index < wireup->infos_known);
    return &wireup->infos[index];
}

/* Slurm gives the switches from the root down, and then the node. */
static uint64_t own_pod(void)
{
    const char *path = getenv("SLURM_TOPOLOGY_ADDR");
    const char *node = path != NULL ? strrchr(path, '.') : NULL;
    if (settings.pod != 0 || node == NULL) {
        return settings.pod;
    }
    phrase_t switches = {""};
    phrase_add(&switches, "%.*s", (int)(node - path), path);
    return text_hash(switches.text);
}

static bool write_own_info(wireup_t *wireup, gpu_t *gpu)
{
    worker_t *worker = &gpuring.worker;
    gpu_links_t links;
    if (!gpu_find_links(gpu, &links) || !context_start_transport()) {
        return false;
    }
    wireup->team = team_open(worker, wireup->rank, wireup->size);
    if (wireup->team == NULL) {
        return false;
    }
    wireup->infos[0] =
        (rank_info_t){{own_pod(), text_hash(own_node_name()), links.island, links.identity},
                      worker->process,
                      wireup->team->id,
                      {(uint32_t)worker->address_bytes[0], (uint32_t)worker->address_bytes[1]},
                      (uint32_t)worker->nics,
                      worker->sockets && !settings.tcp_as_rdma,
                      worker->wide_segments,
                      links.lacks_nvlink,
                      wireup->infos[0].claim};
    return true;
}

wireup_t *wireup_begin(ompi_communicator_t *comm, const claim_t *claim, gpu_t *gpu)
{
    wireup_t *wireup = allocate(1, sizeof *wireup);
    rank_info_t *infos = allocate((size_t)ompi_comm_size(comm), sizeof *infos);
    if (wireup == NULL || infos == NULL) {
        free(wireup);
        free(infos);
        return NULL;
    }
    *wireup = (wireup_t){comm, ompi_comm_rank(comm), ompi_comm_size(comm), infos, .infos_known = 1};
    infos[0].claim = *claim;
    if (wireup->size > 1 && !write_own_info(wireup, gpu)) {
        wireup_destroy(wireup);
        return NULL;
    }
    return wireup;
}

void wireup_abandon(wireup_t *wireup)
{
    wireup->lent_infos |= !oob_forget(&wireup->oob);
}

void wireup_destroy(wireup_t *wireup)
{
    if (!wireup->lent_infos && wireup->oob.count == 0) {
        free(wireup->infos);
    }
    free(wireup->oob.items);
    topology_destroy(wireup->topology);
    team_close(wireup->team);
    free(wireup);
}

static bool swap(wireup_t *wireup, int from, void *incoming, size_t incoming_bytes, int to,
                 const void *outgoing, size_t outgoing_bytes)
{
    return oob_receive(&wireup->oob, wireup->comm, TAG_WIREUP, from, incoming, incoming_bytes) &&
           oob_send(&wireup->oob, wireup->comm, TAG_WIREUP, to, outgoing, outgoing_bytes);
}

/* One round of Bruck's allgather. */
static bool double_known_infos(wireup_t *wireup)
{
    const int known = wireup->infos_known;
    const int count = MIN(known, wireup->size - known);
    const size_t bytes = (size_t)count * sizeof(rank_info_t);
    wireup->infos_known += count;
    return swap(wireup, wrap(wireup->rank + known, wireup->size), &wireup->infos[known], bytes,
                wrap(wireup->rank - known, wireup->size), wireup->infos, bytes);
}

static void log_topology(const wireup_t *wireup)
{
    const topology_t *topology = wireup->topology;
    LOG(VERBOSE_START, "%s: rank %d of %d; nodes: %d; pods: %d; most ranks on one GPU: %d%s",
        communicator_name(wireup->comm), wireup->rank, wireup->size, topology->nodes.clusters,
        topology->pods.clusters, topology->ranks_per_gpu,
        topology->split_nodes ? "; some GPUs of a node lack peer access" : "");
}

static bool read_infos(wireup_t *wireup)
{
    bool islands_known = true;
    bool sockets = false;
    int wide_segments = 0;
    bool pcie = false;
    uint32_t nics = UINT32_MAX;
    for (int rank = 0; rank < wireup->size; rank++) {
        const rank_info_t *info = info_of(wireup, rank);
        if (!claims_agree(wireup->comm, rank, &info->claim, wireup->rank,
                          &wireup->infos[0].claim)) {
            return false;
        }
        islands_known &= info->place.island != 0;
        sockets |= info->sockets;
        wide_segments += info->wide_segments;
        pcie |= info->pcie;
        nics = MIN(nics, info->nics);
    }

    place_t *places = allocate((size_t)wireup->size, sizeof *places);
    for (int rank = 0; places != NULL && rank < wireup->size; rank++) {
        places[rank] = info_of(wireup, rank)->place;
        places[rank].island = islands_known ? places[rank].island : 0;
    }
    wireup->topology = places != NULL ? topology_create(places, wireup->size) : NULL;
    free(places);
    if (wireup->topology == NULL) {
        return false;
    }
    wireup->topology->nics = (int)MAX(nics, 1);
    wireup->topology->sockets = sockets;
    wireup->topology->wide_segments = wide_segments == wireup->size;
    /* A message for several NICs would leave a wide segment whole, and not fit a narrow one. */
    if (sockets && wide_segments > 0) {
        wireup->topology->nics = 1;
    }
    wireup->topology->pcie = pcie;
    log_topology(wireup);
    return true;
}

static address_kind_t address_kind_for(const wireup_t *wireup, int rank)
{
    return info_of(wireup, rank)->place.node == wireup->infos[0].place.node ? ADDRESS_IN_NODE
                                                                            : ADDRESS_NETWORK;
}

bool wireup_meet(wireup_t *wireup, int rank)
{
    assert(engine_is_held() && wireup->topology != NULL);
    peer_t *peer = &wireup->team->peers[rank];
    if (peer->team != 0) {
        return true;
    }
    const rank_info_t *info = info_of(wireup, rank);
    const address_kind_t kind = address_kind_for(wireup, rank);
    peer->team = info->team;
    peer->in_node = kind == ADDRESS_IN_NODE;
    peer->socket = kind == ADDRESS_NETWORK && (info->sockets || wireup->infos[0].sockets);

    void *address = allocate(info->address_bytes[kind], 1);
    if (address == NULL ||
        !swap(wireup, rank, address, info->address_bytes[kind], rank, gpuring.worker.address[kind],
              gpuring.worker.address_bytes[kind])) {
        return false;
    }
    oob_forget_last(&wireup->oob); /* no call waits for that send */
    return true;
}

static bool connect_to(void *context, const oob_message_t *message)
{
    wireup_t *wireup = context;
    peer_t *peer = &wireup->team->peers[message->rank];
    peer->endpoint = worker_connect(&gpuring.worker, info_of(wireup, message->rank)->process,
                                    message->data, peer->in_node);
    free(message->data);
    return peer->endpoint != NULL || FAIL("%s, for rank %d", error_cause(), message->rank);
}

bool wireup_progress(wireup_t *wireup)
{
    assert(engine_is_held());
    if (!oob_collect(&wireup->oob, wireup->topology != NULL ? connect_to : NULL, wireup)) {
        return false;
    }
    if (wireup->topology != NULL || wireup->oob.count > 0) {
        return true;
    }
    return wireup->infos_known == wireup->size ? read_infos(wireup) : double_known_infos(wireup);
}

bool wireup_shares_gpu(const wireup_t *wireup, int rank)
{
    const uint64_t own = wireup->infos[0].place.gpu;
    return rank != wireup->rank && own != 0 && info_of(wireup, rank)->place.gpu == own;
}
