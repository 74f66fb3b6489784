#include "wireup.h"

#include "component.h"
#include "support/fault.h"

typedef struct {
    place_t place;
    uint64_t process;
    uint64_t channel; /* 0 if the rank could not start UCX */
    uint32_t address_bytes[ADDRESS_KINDS];
    uint32_t nics, sockets;
} card_t;

typedef struct {
    ompi_request_t *request;
    int rank;
    void *address; /* the peer's, if this message brings it */
} exchange_t;

struct wireup {
    ompi_communicator_t *comm;
    int tag, rank, size;
    card_t *cards; /* this rank's, then those of the following ranks */
    int cards_known;
    phrase_t start_failure;
    ARRAY(exchange_t) exchanges;
    topology_t *topology;
    channel_t *channel;
};

static const card_t *card_of(const wireup_t *wireup, int rank)
{
    return &wireup->cards[wrap(rank - wireup->rank, wireup->size)];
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

static bool write_card(wireup_t *wireup, gpu_t *gpu)
{
    card_t *card = &wireup->cards[0];
    if (!gpu_island(gpu, &card->place.island) ||
        !offers_start(own_process_name(), ranks_on_own_node())) {
        return false;
    }
    wireup->channel = channel_open(wireup->rank, wireup->size);
    if (wireup->channel == NULL) {
        return false;
    }
    *card = (card_t){{own_pod(), text_hash(own_node_name()), card->place.island},
                     worker.process,
                     wireup->channel->name,
                     {(uint32_t)worker.address_bytes[0], (uint32_t)worker.address_bytes[1]},
                     (uint32_t)worker.nics,
                     worker.sockets};
    return true;
}

wireup_t *wireup_begin(ompi_communicator_t *comm, int tag, gpu_t *gpu)
{
    wireup_t *wireup = allocate(1, sizeof *wireup);
    card_t *cards = allocate((size_t)ompi_comm_size(comm), sizeof *cards);
    if (wireup == NULL || cards == NULL) {
        free(wireup);
        free(cards);
        return NULL;
    }
    *wireup =
        (wireup_t){comm, tag, ompi_comm_rank(comm), ompi_comm_size(comm), cards, .cards_known = 1};
    /* A rank that cannot start still sends its card, so that the others fail instead of waiting. */
    if (wireup->size > 1 && !write_card(wireup, gpu)) {
        phrase_add(&wireup->start_failure, "%s", fault_cause());
    }
    return wireup;
}

void wireup_destroy(wireup_t *wireup)
{
    /* After a failure, Open MPI may still be using the cards, and the peers' addresses. */
    if (wireup->topology != NULL || wireup->exchanges.count == 0) {
        free(wireup->cards);
    }
    free(wireup->exchanges.items);
    topology_destroy(wireup->topology);
    channel_close(wireup->channel);
    free(wireup);
}

static bool posted(wireup_t *wireup, int status, exchange_t exchange)
{
    if (status != OMPI_SUCCESS) {
        return FAIL("a wire-up message with rank %d failed: %s", exchange.rank,
                    opal_strerror(status));
    }
    return ARRAY_PUSH(wireup->exchanges, exchange) || FAIL("out of host memory for the wire-up");
}

static bool send_to(wireup_t *wireup, int rank, const void *data, size_t bytes)
{
    ompi_request_t *request = NULL;
    const int status = MCA_PML_CALL(isend(data, bytes, MPI_BYTE, rank, wireup->tag,
                                          MCA_PML_BASE_SEND_STANDARD, wireup->comm, &request));
    return posted(wireup, status, (exchange_t){request, rank, NULL});
}

static bool receive_from(wireup_t *wireup, int rank, void *data, size_t bytes, bool is_address)
{
    ompi_request_t *request = NULL;
    const int status =
        MCA_PML_CALL(irecv(data, bytes, MPI_BYTE, rank, wireup->tag, wireup->comm, &request));
    return posted(wireup, status, (exchange_t){request, rank, is_address ? data : NULL});
}

/* One round of Bruck's allgather. */
static bool double_cards(wireup_t *wireup)
{
    const int known = wireup->cards_known;
    const int count = LESSER(known, wireup->size - known);
    const size_t bytes = (size_t)count * sizeof(card_t);
    wireup->cards_known += count;
    return receive_from(wireup, wrap(wireup->rank + known, wireup->size), &wireup->cards[known],
                        bytes, false) &&
           send_to(wireup, wrap(wireup->rank - known, wireup->size), wireup->cards, bytes);
}

static bool read_cards(wireup_t *wireup)
{
    if (wireup->start_failure.text[0] != '\0') {
        return FAIL("%s", wireup->start_failure.text);
    }
    bool islands_known = true;
    bool sockets = false;
    uint32_t nics = UINT32_MAX;
    for (int rank = 0; rank < wireup->size; rank++) {
        const card_t *card = card_of(wireup, rank);
        if (card->channel == 0 && wireup->size > 1) {
            return FAIL("rank %d could not start its transport; see its message", rank);
        }
        islands_known &= card->place.island != 0;
        sockets |= card->sockets != 0;
        nics = LESSER(nics, card->nics);
    }

    place_t *places = allocate((size_t)wireup->size, sizeof *places);
    for (int rank = 0; places != NULL && rank < wireup->size; rank++) {
        places[rank] = card_of(wireup, rank)->place;
        places[rank].island = islands_known ? places[rank].island : 0;
    }
    wireup->topology = places != NULL ? topology_create(places, wireup->size) : NULL;
    free(places);
    if (wireup->topology == NULL) {
        return false;
    }
    wireup->topology->nics = (int)GREATER(nics, 1);
    wireup->topology->sockets = sockets;
    return true;
}

static address_kind_t address_kind_for(const wireup_t *wireup, int rank)
{
    return card_of(wireup, rank)->place.node == wireup->cards[0].place.node ? ADDRESS_IN_NODE
                                                                            : ADDRESS_NETWORK;
}

bool wireup_meet(wireup_t *wireup, int rank)
{
    peer_t *peer = &wireup->channel->peers[rank];
    if (peer->channel != 0) {
        return true;
    }
    const card_t *card = card_of(wireup, rank);
    const address_kind_t kind = address_kind_for(wireup, rank);
    peer->channel = card->channel;
    peer->in_node = kind == ADDRESS_IN_NODE;
    peer->socket = kind == ADDRESS_NETWORK && (card->sockets || worker.sockets);

    void *address = allocate(card->address_bytes[kind], 1);
    if (address == NULL || !receive_from(wireup, rank, address, card->address_bytes[kind], true) ||
        !send_to(wireup, rank, worker.address[kind], worker.address_bytes[kind])) {
        return false;
    }
    /* No call waits for that send, and its request would keep the communicator alive. */
    ompi_request_free(&wireup->exchanges.items[--wireup->exchanges.count].request);
    return true;
}

static bool conclude(wireup_t *wireup, exchange_t exchange)
{
    const int error = exchange.request->req_status.MPI_ERROR;
    ompi_request_free(&exchange.request);
    bool ok = error == MPI_SUCCESS ||
              FAIL("a wire-up message with rank %d failed with MPI error %d", exchange.rank, error);
    if (ok && exchange.address != NULL) {
        peer_t *peer = &wireup->channel->peers[exchange.rank];
        peer->endpoint = worker_connect(card_of(wireup, exchange.rank)->process, exchange.address);
        ok = peer->endpoint != NULL || FAIL("%s, for rank %d", fault_cause(), exchange.rank);
    }
    free(exchange.address);
    return ok;
}

bool wireup_progress(wireup_t *wireup)
{
    for (int i = wireup->exchanges.count - 1; i >= 0; i--) {
        const exchange_t exchange = wireup->exchanges.items[i];
        if (REQUEST_COMPLETE(exchange.request)) {
            wireup->exchanges.items[i] = wireup->exchanges.items[--wireup->exchanges.count];
            if (!conclude(wireup, exchange)) {
                return false;
            }
        }
    }
    if (wireup->topology != NULL || wireup->exchanges.count > 0) {
        return true;
    }
    return wireup->cards_known == wireup->size ? read_cards(wireup) : double_cards(wireup);
}

const topology_t *wireup_topology(const wireup_t *wireup)
{
    return wireup->topology;
}

channel_t *wireup_channel(const wireup_t *wireup)
{
    return wireup->channel;
}
