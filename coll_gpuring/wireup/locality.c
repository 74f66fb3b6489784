#include "wireup/locality.h"

#include <assert.h>

#include "node/short_plan.h"
#include "settings/current.h"
#include "state/context.h"
#include "support/error.h"
#include "support/log.h"

typedef struct {
    uint64_t node; /* a hash of its name */
    board_address_t board;
    fingerprints_t settings;
} rank_address_t;

locality_t *locality_create(const module_t *module, int tag, size_t area_bytes)
{
    locality_t *locality = allocate(1, sizeof *locality);
    if (locality == NULL) {
        return NULL;
    }
    *locality = (locality_t){module, tag, .board = board_create(area_bytes, opal_using_threads())};
    if (locality->board == NULL) {
        free(locality);
        return NULL;
    }
    return locality;
}

locality_t *locality_of(module_t *module)
{
    assert(engine_is_held());
    if (module->locality == NULL) {
        const size_t bytes = module->in_one_node ? short_node_area_bytes(settings.small_bytes)
                                                 : short_area_bytes(settings.small_bytes);
        module->locality = locality_create(module, TAG_LOCALITY, bytes);
    }
    return module->locality;
}

static const rank_address_t *address_of(const locality_t *locality, int rank)
{
    return gathering_item(&locality->addresses, rank);
}

static bool offer_address(locality_t *locality)
{
    rank_address_t own;
    memset(&own, 0, sizeof own); /* its padding travels too */
    own.node = locality->module->in_one_node ? 0 : text_hash(own_node_name());
    own.settings = settings.fingerprints;
    if (locality->board->own == NULL) {
        own.board = board_take_part(&gpuring.boards, locality->board);
    }
    return gathering_begin(&locality->addresses, locality->module->private_comm, locality->tag,
                           &own, sizeof own);
}

static bool compare_settings(const locality_t *locality)
{
    for (int rank = 0; rank < ompi_comm_size(locality->module->comm); rank++) {
        const fingerprints_t *theirs = &address_of(locality, rank)->settings;
        if (memcmp(theirs, &settings.fingerprints, sizeof *theirs) != 0) {
            return full_signatures_agree(locality->module->comm, rank,
                                         &(full_signature_t){.settings = *theirs},
                                         ompi_comm_rank(locality->module->comm),
                                         &(full_signature_t){.settings = settings.fingerprints});
        }
    }
    return true;
}

/* Without `shares_memory`, each rank is a node. */
static bool list_nodes(locality_t *locality, bool shares_memory)
{
    const int size = ompi_comm_size(locality->module->comm);
    place_t *places = allocate((size_t)size, sizeof *places);
    if (places == NULL) {
        return false;
    }
    for (int rank = 0; rank < size; rank++) {
        places[rank].node = shares_memory ? address_of(locality, rank)->node : (uint64_t)rank;
    }
    topology_destroy(locality->topology);
    const topology_t *topology = locality->topology = topology_create(places, size);
    free(places);
    if (topology == NULL) {
        return false;
    }
    const int own = ompi_comm_rank(locality->module->comm);
    locality->nodes = topology->nodes.clusters;
    locality->node = topology_node_of(topology, own);
    locality->member = topology->vrank_of[own] - topology->nodes.start[locality->node];
    return true;
}

static int member_count(const locality_t *locality)
{
    return tier_size(&locality->topology->nodes, locality->node);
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
    return gathering_begin(&locality->outcomes, locality->module->private_comm, locality->tag,
                           &has_attached, sizeof has_attached);
}

/* -1 if there is none. */
static int first_rank_without_memory(const locality_t *locality)
{
    for (int rank = 0; rank < ompi_comm_size(locality->module->comm); rank++) {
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
            communicator_name(locality->module->comm), lacking);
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
    if (!is_complete) {
        return true;
    }
    return conclude(locality);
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
    topology_destroy(locality->topology);
    free(locality);
}
