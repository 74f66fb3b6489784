#include "comm/locality.h"

#include <assert.h>

#include "call/signature.h"
#include "comm/context.h"
#include "node/short_plan.h"
#include "settings/current.h"
#include "support/error.h"
#include "support/log.h"

typedef struct {
    uint64_t node; /* a hash of its name */
    board_address_t board;
    fingerprints_t settings;
} rank_address_t;

typedef struct {
    uint64_t node;
    int rank;
} placed_rank_t;

locality_t *locality_create(ompi_communicator_t *comm, ompi_communicator_t *private_comm, int tag,
                            bool in_one_node, size_t area_bytes)
{
    locality_t *locality = allocate(1, sizeof *locality);
    if (locality == NULL) {
        return NULL;
    }
    *locality = (locality_t){board_create(area_bytes, opal_using_threads()), .comm = comm,
                             .private_comm = private_comm, .tag = tag, .in_one_node = in_one_node};
    if (locality->board == NULL) {
        free(locality);
        return NULL;
    }
    return locality;
}

static const rank_address_t *address_of(const locality_t *locality, int rank)
{
    return gathering_item(&locality->addresses, rank);
}

static bool offer_address(locality_t *locality)
{
    rank_address_t own;
    memset(&own, 0, sizeof own); /* its padding travels too */
    own.node = locality->in_one_node ? 0 : text_hash(own_node_name());
    own.settings = settings.fingerprints;
    if (locality->board->own == NULL) {
        own.board = board_take_part(&gpuring.boards, locality->board);
    }
    return gathering_begin(&locality->addresses, locality->private_comm, locality->tag, &own,
                           sizeof own);
}

static bool compare_settings(const locality_t *locality)
{
    for (int rank = 0; rank < ompi_comm_size(locality->comm); rank++) {
        const fingerprints_t *theirs = &address_of(locality, rank)->settings;
        if (memcmp(theirs, &settings.fingerprints, sizeof *theirs) != 0) {
            return claims_agree(locality->comm, rank, &(claim_t){.settings = *theirs},
                                ompi_comm_rank(locality->comm),
                                &(claim_t){.settings = settings.fingerprints});
        }
    }
    return true;
}

static int compare_places(const void *left, const void *right)
{
    const placed_rank_t *a = left;
    const placed_rank_t *b = right;
    return a->node != b->node ? COMPARE(a->node, b->node) : COMPARE(a->rank, b->rank);
}

/* Names each node by its lowest rank, so that the order of a sum does not follow host names. */
static void sort_by_node(placed_rank_t *places, int size)
{
    qsort(places, (size_t)size, sizeof *places, compare_places);
    for (int first = 0, next = 0; first < size; first = next) {
        const uint64_t name = places[first].node;
        for (; next < size && places[next].node == name; next++) {
            places[next].node = (uint64_t)places[first].rank;
        }
    }
    qsort(places, (size_t)size, sizeof *places, compare_places);
}

/* Without `shares_memory`, each rank is a node. */
static bool list_nodes(locality_t *locality, bool shares_memory)
{
    const int size = ompi_comm_size(locality->comm);
    if (locality->ranks == NULL) {
        locality->ranks = allocate(3 * (size_t)size + 1, sizeof(int));
    }
    placed_rank_t *places = allocate((size_t)size, sizeof *places);
    if (locality->ranks == NULL || places == NULL) {
        free(places);
        return false;
    }
    for (int rank = 0; rank < size; rank++) {
        places[rank] = (placed_rank_t){
            shares_memory ? address_of(locality, rank)->node : (uint64_t)rank, rank};
    }
    if (shares_memory && !locality->in_one_node) {
        sort_by_node(places, size);
    }
    locality->node_of = locality->ranks + size;
    locality->node_starts = locality->node_of + size;
    locality->nodes = 0;
    for (int i = 0; i < size; i++) {
        if (i == 0 || places[i].node != places[i - 1].node) {
            locality->node_starts[locality->nodes++] = i;
        }
        locality->ranks[i] = places[i].rank;
        locality->node_of[places[i].rank] = locality->nodes - 1;
        if (places[i].rank == ompi_comm_rank(locality->comm)) {
            locality->node = locality->nodes - 1;
            locality->member = i - locality->node_starts[locality->node];
        }
    }
    locality->node_starts[locality->nodes] = size;
    free(places);
    return true;
}

static int member_count(const locality_t *locality)
{
    return locality->node_starts[locality->node + 1] - locality->node_starts[locality->node];
}

static bool attach_members(const locality_t *locality)
{
    const int count = member_count(locality);
    if (count == 1 || count > SHORT_MOST_MEMBERS) {
        return count == 1;
    }
    board_address_t *addresses = allocate((size_t)count, sizeof *addresses);
    if (addresses == NULL) {
        return false;
    }
    for (int member = 0; member < count; member++) {
        addresses[member] = address_of(locality, locality_rank_of(locality, member))->board;
    }
    const bool is_connected =
        board_connect(&gpuring.boards, locality->board, addresses, count, locality->member);
    free(addresses);
    return is_connected;
}

static bool offer_outcome(locality_t *locality)
{
    if (!compare_settings(locality) || !list_nodes(locality, true)) {
        return false;
    }
    const bool has_attached = attach_members(locality);
    return gathering_begin(&locality->outcomes, locality->private_comm, locality->tag,
                           &has_attached, sizeof has_attached);
}

/* -1 if there is none. */
static int first_rank_without_memory(const locality_t *locality)
{
    for (int rank = 0; rank < ompi_comm_size(locality->comm); rank++) {
        if (!*(const bool *)gathering_item(&locality->outcomes, rank)) {
            return rank;
        }
    }
    return -1;
}

static bool conclude(locality_t *locality)
{
    const int lacking = first_rank_without_memory(locality);
    if (lacking >= 0) {
        LOG(VERBOSE_START,
            "%s: short calls go without shared memory, which rank %d or a peer lacks",
            communicator_name(locality->comm), lacking);
        if (!list_nodes(locality, false)) {
            return false;
        }
    }
    if (member_count(locality) == 1 && !board_isolate(&gpuring.boards, locality->board)) {
        return false;
    }
    gathering_end(&locality->addresses);
    gathering_end(&locality->outcomes);
    atomic_store_explicit(&locality->is_known, true, memory_order_release);
    return true;
}

bool locality_progress(locality_t *locality)
{
    assert(engine_is_held());
    if (locality_is_known(locality)) {
        return true; /* another thread has seen to it */
    }
    if (!gathering_has_begun(&locality->addresses) && !offer_address(locality)) {
        return false;
    }
    bool is_complete;
    if (!gathering_progress(&locality->addresses, &is_complete)) {
        return false;
    }
    if (!is_complete) {
        return true;
    }
    if (!gathering_has_begun(&locality->outcomes) && !offer_outcome(locality)) {
        return false;
    }
    if (!gathering_progress(&locality->outcomes, &is_complete)) {
        return false;
    }
    return !is_complete || conclude(locality);
}

void locality_mark_awaited(const locality_t *locality, bool *awaited)
{
    oob_mark_ranks(&locality->addresses.oob, awaited);
    oob_mark_ranks(&locality->outcomes.oob, awaited);
}

bool locality_abandon(locality_t *locality)
{
    const bool was_under_way = gathering_has_begun(&locality->addresses);
    gathering_abandon(&locality->addresses);
    gathering_abandon(&locality->outcomes);
    return was_under_way;
}

void locality_destroy(locality_t *locality)
{
    assert(engine_is_held());
    if (locality == NULL) {
        return;
    }
    gathering_end(&locality->addresses);
    gathering_end(&locality->outcomes);
    board_close(&gpuring.boards, locality->board);
    free(locality->ranks);
    free(locality);
}
