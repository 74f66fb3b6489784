#include "comm/wireup.h"

#include "comm/oob.h"
#include "cuda/links.h"
#include "settings/current.h"
#include "support/fault.h"

typedef struct {
    place_t place;
    uint64_t process;
    uint64_t team; /* 0 if the rank could not start UCX */
    uint32_t address_bytes[ADDRESS_KINDS];
    uint32_t nics;
    bool sockets, wide_segments, pcie;
    union {
        claim_t claim;
        char start_failure[sizeof(claim_t)]; /* without a team */
    };
} card_t;

struct wireup {
    ompi_communicator_t *comm;
    int rank, size;
    card_t *cards; /* this rank's, then those of the following ranks */
    int cards_known;
    phrase_t start_failure;
    letters_t letters;
    bool lent_cards; /* to Open MPI, for ever */
    topology_t *topology;
    team_t *team;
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
    gpu_links_t links;
    if (!gpu_find_links(gpu, &links) || !transport_start(own_process_name(), ranks_on_own_node())) {
        return false;
    }
    wireup->team = team_open(wireup->rank, wireup->size);
    if (wireup->team == NULL) {
        return false;
    }
    *card = (card_t){{own_pod(), text_hash(own_node_name()), links.island, links.identity},
                     worker.process,
                     wireup->team->name,
                     {(uint32_t)worker.address_bytes[0], (uint32_t)worker.address_bytes[1]},
                     (uint32_t)worker.nics,
                     worker.sockets && !settings.tcp_as_rdma,
                     worker.wide_segments,
                     links.lacks_nvlink,
                     {card->claim}};
    return true;
}

wireup_t *wireup_begin(ompi_communicator_t *comm, const claim_t *claim, gpu_t *gpu)
{
    wireup_t *wireup = allocate(1, sizeof *wireup);
    card_t *cards = allocate((size_t)ompi_comm_size(comm), sizeof *cards);
    if (wireup == NULL || cards == NULL) {
        free(wireup);
        free(cards);
        return NULL;
    }
    *wireup = (wireup_t){comm, ompi_comm_rank(comm), ompi_comm_size(comm), cards, .cards_known = 1};
    cards[0].claim = *claim;
    /* A rank that cannot start still sends its card, so that the others fail instead of waiting. */
    if (wireup->size > 1 && !write_card(wireup, gpu)) {
        wireup->start_failure = phrase_of("%s", fault_cause());
        snprintf(cards[0].start_failure, sizeof cards[0].start_failure, "%s", fault_cause());
    }
    return wireup;
}

void wireup_abandon(wireup_t *wireup)
{
    wireup->lent_cards |= !letters_forget(&wireup->letters);
}

void wireup_destroy(wireup_t *wireup)
{
    if (!wireup->lent_cards && wireup->letters.count == 0) {
        free(wireup->cards);
    }
    free(wireup->letters.items);
    topology_destroy(wireup->topology);
    team_close(wireup->team);
    free(wireup);
}

void wireup_mark_awaited(const wireup_t *wireup, bool *awaited)
{
    letters_mark_ranks(&wireup->letters, awaited);
}

static bool swap(wireup_t *wireup, int from, void *incoming, size_t incoming_bytes, int to,
                 const void *outgoing, size_t outgoing_bytes)
{
    return letter_expect(&wireup->letters, wireup->comm, TAG_WIREUP, from, incoming,
                         incoming_bytes) &&
           letter_send(&wireup->letters, wireup->comm, TAG_WIREUP, to, outgoing, outgoing_bytes);
}

/* One round of Bruck's allgather. */
static bool double_cards(wireup_t *wireup)
{
    const int known = wireup->cards_known;
    const int count = MIN(known, wireup->size - known);
    const size_t bytes = (size_t)count * sizeof(card_t);
    wireup->cards_known += count;
    return swap(wireup, wrap(wireup->rank + known, wireup->size), &wireup->cards[known], bytes,
                wrap(wireup->rank - known, wireup->size), wireup->cards, bytes);
}

static bool read_cards(wireup_t *wireup)
{
    if (wireup->start_failure.text[0] != '\0') {
        return FAIL("%s", wireup->start_failure.text);
    }
    bool islands_known = true;
    bool sockets = false;
    int wide_segments = 0;
    bool pcie = false;
    uint32_t nics = UINT32_MAX;
    for (int rank = 0; rank < wireup->size; rank++) {
        const card_t *card = card_of(wireup, rank);
        if (card->team == 0 && wireup->size > 1) {
            return FAIL("rank %d failed: %s", rank, card->start_failure);
        }
        if (!claims_agree(wireup->comm, rank, &card->claim, wireup->rank,
                          &wireup->cards[0].claim)) {
            return false;
        }
        islands_known &= card->place.island != 0;
        sockets |= card->sockets;
        wide_segments += card->wide_segments;
        pcie |= card->pcie;
        nics = MIN(nics, card->nics);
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
    wireup->topology->nics = (int)MAX(nics, 1);
    wireup->topology->sockets = sockets;
    wireup->topology->wide_segments = wide_segments == wireup->size;
    /* A message for several NICs would leave a wide segment whole, and not fit a narrow one. */
    if (sockets && wide_segments > 0) {
        wireup->topology->nics = 1;
    }
    wireup->topology->pcie = pcie;
    return true;
}

static address_kind_t address_kind_for(const wireup_t *wireup, int rank)
{
    return card_of(wireup, rank)->place.node == wireup->cards[0].place.node ? ADDRESS_IN_NODE
                                                                            : ADDRESS_NETWORK;
}

bool wireup_meet(wireup_t *wireup, int rank)
{
    peer_t *peer = &wireup->team->peers[rank];
    if (peer->team != 0) {
        return true;
    }
    const card_t *card = card_of(wireup, rank);
    const address_kind_t kind = address_kind_for(wireup, rank);
    peer->team = card->team;
    peer->in_node = kind == ADDRESS_IN_NODE;
    peer->socket = kind == ADDRESS_NETWORK && (card->sockets || wireup->cards[0].sockets);

    void *address = allocate(card->address_bytes[kind], 1);
    if (address == NULL || !swap(wireup, rank, address, card->address_bytes[kind], rank,
                                 worker.address[kind], worker.address_bytes[kind])) {
        return false;
    }
    letters_forget_last(&wireup->letters); /* no call waits for that send */
    return true;
}

static bool connect_to(void *context, const letter_t *letter)
{
    wireup_t *wireup = context;
    peer_t *peer = &wireup->team->peers[letter->rank];
    peer->endpoint =
        worker_connect(card_of(wireup, letter->rank)->process, letter->incoming, peer->in_node);
    free(letter->incoming);
    return peer->endpoint != NULL || FAIL("%s, for rank %d", fault_cause(), letter->rank);
}

bool wireup_progress(wireup_t *wireup)
{
    if (!letters_collect(&wireup->letters, wireup->topology != NULL ? connect_to : NULL, wireup)) {
        return false;
    }
    if (wireup->topology != NULL || wireup->letters.count > 0) {
        return true;
    }
    return wireup->cards_known == wireup->size ? read_cards(wireup) : double_cards(wireup);
}

bool wireup_shares_gpu(const wireup_t *wireup, int rank)
{
    const uint64_t own = wireup->cards[0].place.gpu;
    return rank != wireup->rank && own != 0 && card_of(wireup, rank)->place.gpu == own;
}

const topology_t *wireup_topology(const wireup_t *wireup)
{
    return wireup->topology;
}

team_t *wireup_team(const wireup_t *wireup)
{
    return wireup->team;
}
