#include "operation/blocks/parcels.h"

#include <assert.h>

#include "oob/leftovers.h"
#include "support/error.h"
#include "transport/envelope.h"

enum {
    HOP_TO_GATEWAY, /* and to the destinations in the source's own node */
    HOP_ACROSS,
    HOP_FROM_GATEWAY,
    HOPS
};

static ompi_communicator_t *comm_of(const parcels_t *parcels)
{
    return parcels->postage->module->comm;
}

static ompi_communicator_t *carrier_of(const parcels_t *parcels)
{
    return parcels->postage->module->private_comm;
}

static int own_rank(const parcels_t *parcels)
{
    return ompi_comm_rank(comm_of(parcels));
}

/* A node's ranks take the other nodes in turn. */
static int gateway(const topology_t *topology, int node, int other_node)
{
    const int member = other_node % tier_size(&topology->nodes, node);
    return topology->rank_at[topology->nodes.start[node] + member];
}

static bool is_gateway(const topology_t *topology, int node, int member)
{
    const int first_served = member == node ? member + tier_size(&topology->nodes, node) : member;
    return first_served < topology->nodes.clusters;
}

static int next_rank(const parcels_t *parcels, int destination)
{
    const int here = topology_node_of(parcels->topology, own_rank(parcels));
    const int there = topology_node_of(parcels->topology, destination);
    if (here == there) {
        return destination;
    }
    return parcels->hop == HOP_TO_GATEWAY ? gateway(parcels->topology, here, there)
                                          : gateway(parcels->topology, there, here);
}

/* The incoming blocks are sorted by source, but for the rank's own, which comes first. */
static call_block_t *find_incoming(const parcels_t *parcels, int source)
{
    call_block_t *blocks = parcels->blocks->of[INCOMING];
    const int count = parcels->blocks->count[INCOMING];
    const int own = own_rank(parcels);
    int index = 0;
    if (source != own) {
        PARTITION_POINT(index, count, blocks[index].rank < source || blocks[index].rank == own);
    }
    return index < count && blocks[index].rank == source ? &blocks[index] : NULL;
}

/* All of an incoming block's room counts as spare until the block has come. */
static bool take_block(parcels_t *parcels, label_t label, const char *data)
{
    if (label.destination != own_rank(parcels)) {
        return ARRAY_PUSH(parcels->held, (held_block_t){label, .data = data});
    }
    call_block_t *block = find_incoming(parcels, label.source);
    if (block == NULL || block->spare_bytes != label.bytes) {
        return fail_for_misfit(label.source);
    }
    memcpy(block->part.address, data, label.bytes);
    block->spare_bytes = 0;
    return true;
}

static bool open_parcel(void *owner, const oob_message_t *message)
{
    const parcels_t *parcels = owner;
    assert(message->bytes >= sizeof(stamp_t)); /* as every message with its tag */
    const char *next = (const char *)message->data + sizeof(stamp_t);
    const char *end = (const char *)message->data + message->bytes;
    bool ok = postage_check(parcels->postage, message->rank, message->data);
    while (ok && next < end) {
        label_t label = {.destination = -1};
        memcpy(&label, next, MIN(sizeof label, (size_t)(end - next)));
        const int size = ompi_comm_size(comm_of(owner));
        if ((size_t)(end - next) < sizeof label ||
            label.bytes > (size_t)(end - next) - sizeof label || label.destination < 0 ||
            label.destination >= size) {
            return FAIL("rank %d sent no parcel: did it choose another algorithm?", message->rank);
        }
        ok = take_block(owner, label, next + sizeof label);
        next += sizeof label + label.bytes;
    }
    return ok;
}

static char *new_parcel(parcels_t *parcels, size_t bytes)
{
    char *parcel = malloc(bytes);
    if (parcel == NULL || !ARRAY_PUSH(parcels->memory, parcel)) {
        free(parcel);
        error_set("out of host memory for a parcel of %zu bytes", bytes);
        return NULL;
    }
    return parcel;
}

/* The held blocks are sorted by their next rank. Those that leave get the destination -1. */
static bool send_parcel(parcels_t *parcels, int rank)
{
    held_block_t *held = parcels->held.items;
    int first;
    PARTITION_POINT(first, parcels->held.count, held[first].next_rank < rank);
    int end = first;
    size_t bytes = sizeof(stamp_t);
    for (; end < parcels->held.count && held[end].next_rank == rank; end++) {
        bytes += sizeof(label_t) + held[end].label.bytes;
    }
    char *parcel = new_parcel(parcels, bytes);
    if (parcel == NULL) {
        return false;
    }
    char *next = mempcpy(parcel, &parcels->postage->stamp, sizeof(stamp_t));
    for (int i = first; i < end; i++) {
        next = mempcpy(next, &held[i].label, sizeof(label_t));
        next = mempcpy(next, held[i].data, held[i].label.bytes);
        held[i].label.destination = -1;
    }
    return oob_send(&parcels->sends, carrier_of(parcels), parcels->postage->tag, rank, parcel,
                    bytes);
}

static bool exchange_in_node(parcels_t *parcels, int node)
{
    const topology_t *topology = parcels->topology;
    const int first = topology->nodes.start[node];
    const int self = topology->vrank_of[own_rank(parcels)] - first;
    const bool all_send = parcels->hop == HOP_TO_GATEWAY;
    for (int member = 0; member < tier_size(&topology->nodes, node); member++) {
        const int rank = topology->rank_at[first + member];
        const bool sends = member != self && (all_send || is_gateway(topology, node, self));
        const bool receives = member != self && (all_send || is_gateway(topology, node, member));
        if ((sends && !send_parcel(parcels, rank)) ||
            (receives && !ARRAY_PUSH(parcels->senders, rank))) {
            return false;
        }
    }
    return true;
}

static bool exchange_across(parcels_t *parcels, int node)
{
    const topology_t *topology = parcels->topology;
    const int self = topology->vrank_of[own_rank(parcels)] - topology->nodes.start[node];
    for (int other = self; other < topology->nodes.clusters;
         other += tier_size(&topology->nodes, node)) {
        const int rank = gateway(topology, other, node);
        if (other != node && (!send_parcel(parcels, rank) || !ARRAY_PUSH(parcels->senders, rank))) {
            return false;
        }
    }
    return true;
}

static int compare_next_ranks(const void *a, const void *b)
{
    return COMPARE(((const held_block_t *)a)->next_rank, ((const held_block_t *)b)->next_rank);
}

static bool begin_hop(parcels_t *parcels)
{
    int kept = 0;
    ARRAY_FOR_EACH (block, parcels->held) {
        if (block->label.destination >= 0) {
            block->next_rank = next_rank(parcels, block->label.destination);
            parcels->held.items[kept++] = *block;
        }
    }
    parcels->held.count = kept;
    if (kept > 1) {
        qsort(parcels->held.items, (size_t)kept, sizeof(held_block_t), compare_next_ranks);
    }
    const int node = topology_node_of(parcels->topology, own_rank(parcels));
    return parcels->hop == HOP_ACROSS ? exchange_across(parcels, node)
                                      : exchange_in_node(parcels, node);
}

bool parcels_start(parcels_t *parcels, const block_list_t *blocks, const topology_t *topology,
                   const postage_t *postage)
{
    parcels_release(parcels);
    parcels->blocks = blocks;
    parcels->topology = topology;
    parcels->postage = postage;
    parcels->hop = HOP_TO_GATEWAY;
    for (int i = 0; i < blocks->count[INCOMING]; i++) {
        blocks->of[INCOMING][i].spare_bytes = blocks->of[INCOMING][i].bytes;
    }
    for (int i = 0; i < blocks->count[OUTGOING]; i++) {
        const call_block_t *block = &blocks->of[OUTGOING][i];
        if (!take_block(parcels, (label_t){own_rank(parcels), block->rank, block->bytes},
                        block->part.address)) {
            return false;
        }
    }
    return begin_hop(parcels);
}

static bool receive_what_has_come(parcels_t *parcels, bool *busy)
{
    for (int i = parcels->senders.count - 1; i >= 0; i--) {
        const int rank = parcels->senders.items[i];
        bool has_come;
        size_t bytes;
        if (!oob_probe(carrier_of(parcels), parcels->postage->tag, rank, &has_come, &bytes)) {
            return false;
        }
        if (!has_come) {
            continue;
        }
        *busy = true;
        parcels->senders.items[i] = parcels->senders.items[--parcels->senders.count];
        char *parcel = new_parcel(parcels, bytes);
        if (parcel == NULL || !oob_receive(&parcels->receives, carrier_of(parcels),
                                           parcels->postage->tag, rank, parcel, bytes)) {
            return false;
        }
    }
    return oob_collect(&parcels->receives, open_parcel, parcels);
}

static bool check_deliveries(const parcels_t *parcels)
{
    for (int i = 0; i < parcels->blocks->count[INCOMING]; i++) {
        const call_block_t *block = &parcels->blocks->of[INCOMING][i];
        if (block->spare_bytes > 0) {
            return fail_for_misfit(block->rank);
        }
    }
    return true;
}

bool parcels_progress(parcels_t *parcels, bool *busy, bool *done)
{
    while (parcels->hop < HOPS) {
        if (!receive_what_has_come(parcels, busy)) {
            return false;
        }
        if (parcels->senders.count + parcels->receives.count > 0) {
            break;
        }
        *busy = true;
        parcels->hop++;
        const bool ok = parcels->hop < HOPS ? begin_hop(parcels) : check_deliveries(parcels);
        if (!ok) {
            return false;
        }
    }
    const bool ok = oob_collect(&parcels->sends, NULL, NULL);
    *done = parcels->hop == HOPS && parcels->sends.count == 0;
    return ok;
}

void parcels_mark_awaited(const parcels_t *parcels, bool *awaited)
{
    ARRAY_FOR_EACH (rank, parcels->senders) {
        awaited[*rank] = true;
    }
    oob_mark_ranks(&parcels->receives, awaited);
    oob_mark_ranks(&parcels->sends, awaited);
}

/* Each message takes its parcel along. */
static void leave_parcels(parcels_t *parcels, oob_messages_t *messages)
{
    oob_cancel_receives(messages);
    ARRAY_FOR_EACH (message, *messages) {
        ARRAY_FOR_EACH (parcel, parcels->memory) {
            if (*parcel == message->data) {
                *parcel = NULL;
            }
        }
        leave_messages(&(oob_messages_t){message, 1, 1}, carrier_of(parcels), message->data);
    }
    messages->count = 0;
}

void parcels_abandon(parcels_t *parcels)
{
    leave_parcels(parcels, &parcels->sends);
    leave_parcels(parcels, &parcels->receives);
    parcels->senders.count = 0;
}

void parcels_release(parcels_t *parcels)
{
    ARRAY_FOR_EACH (parcel, parcels->memory) {
        free(*parcel);
    }
    ARRAY_CLEAR(parcels->memory);
    ARRAY_CLEAR(parcels->held);
    ARRAY_CLEAR(parcels->senders);
    ARRAY_CLEAR(parcels->sends);
    ARRAY_CLEAR(parcels->receives);
}
