#include "operation/short/network.h"

#include "engine/host_fold.h"
#include "oob/leftovers.h"
#include "operation/short/role.h"
#include "settings/current.h"
#include "support/error.h"
#include "support/recycling.h"

enum {
    NO_NODE = -1,
    MESSAGES_PER_STEP = 2
};

typedef struct {
    _Alignas(max_align_t) uint64_t turn;
    heading_t heading;
} header_t;

static size_t input_bytes_of(const call_t *call, int rank)
{
    switch (call->function->collective) {
    case ALLGATHER:
        return call_block_bytes(call, &call->receive, rank);
    case GATHER:
        return call->payload_bytes;
    case SCATTER:
        return rank == call->root ? call->vector_bytes : 0;
    default:
        return call->vector_bytes;
    }
}

/* Of the inputs of the node that is this far from this one. */
static size_t *node_offset(const network_t *network, int distance)
{
    return &network->input_offsets[ompi_comm_size(network->call->comm) + distance];
}

static void place_inputs(network_t *network)
{
    const locality_t *locality = network->locality;
    size_t offset = 0;
    for (int distance = 0; distance < locality->nodes; distance++) {
        const int node = (locality->node + distance) % locality->nodes;
        *node_offset(network, distance) = offset;
        for (int member = 0; member < tier_size(&locality->topology->nodes, node); member++) {
            const int rank = locality_rank_in(locality, node, member);
            network->input_offsets[rank] = offset;
            offset += input_bytes_of(network->call, rank);
        }
    }
    *node_offset(network, locality->nodes) = offset;
}

/*
 * pml/ob1 may write all of a message that is too long for its receive. So the incoming one has room
 * for the longest that a wrong call could send.
 */
bool network_open(network_t *network)
{
    const call_t *call = network->call;
    const size_t ranks = (size_t)ompi_comm_size(call->comm);
    size_t longest = short_area_bytes(settings.small_bytes);
    size_t offset_bytes = 0;
    network->data_bytes = call->vector_bytes;
    if (network->gathers) {
        longest *= network->locality->module->in_one_node ? ranks : 1;
        offset_bytes = round_up((2 * ranks + 1) * sizeof(size_t), sizeof(header_t));
        network->data_bytes = 0;
        for (int rank = 0; rank < (int)ranks; rank++) {
            network->data_bytes += input_bytes_of(call, rank);
        }
    }
    const size_t list_bytes = round_up(MESSAGES_PER_STEP * sizeof(oob_message_t), sizeof(header_t));
    const size_t data_room = round_up(network->data_bytes, sizeof(header_t));
    network->incoming_bytes = sizeof(header_t) + longest;
    network->memory_bytes =
        list_bytes + offset_bytes + 2 * data_room + sizeof(header_t) + network->incoming_bytes;
    char *memory = network->memory = recycling_take(network->memory_bytes);
    if (memory == NULL) {
        return false;
    }
    network->messages = (oob_messages_t){network->memory, 0, MESSAGES_PER_STEP};
    network->input_offsets = (size_t *)(memory + list_bytes);
    network->data = memory + list_bytes + offset_bytes;
    network->outgoing = network->data + data_room;
    network->incoming = network->outgoing + sizeof(header_t) + data_room;
    network->next_step = 0;
    if (network->gathers) {
        place_inputs(network);
    }
    return true;
}

/* Each of the next three functions fills in a step, and returns false beyond its last one. */

static bool bruck_step(const network_t *network, int index, network_step_t *step)
{
    const int nodes = network->locality->nodes;
    const int known = 1 << index;
    if (known >= nodes) {
        return false;
    }
    const int count = MIN(known, nodes - known);
    const size_t first = *node_offset(network, known);
    step->to = (network->locality->node - known + nodes) % nodes;
    step->from = (network->locality->node + known) % nodes;
    step->sent.bytes = *node_offset(network, count);
    step->received = (byte_range_t){first, *node_offset(network, known + count) - first};
    return true;
}

/* A bcast takes the steps of a reduce backwards. */
static bool binomial_step(const network_t *network, int index, network_step_t *step)
{
    const locality_t *locality = network->locality;
    const int nodes = locality->nodes;
    const int levels = 32 - __builtin_clz((unsigned)nodes - 1);
    if (index >= levels) {
        return false;
    }
    const bool reduces = network->call->function->collective == REDUCE;
    const int distance = 1 << (reduces ? index : levels - 1 - index);
    const int position =
        (locality->node - topology_node_of(locality->topology, network->call->root) + nodes) %
        nodes;
    int *parent = reduces ? &step->to : &step->from;
    int *child = reduces ? &step->from : &step->to;
    if (position % (2 * distance) == distance) {
        *parent = (locality->node - distance + nodes) % nodes;
    } else if (position % (2 * distance) == 0 && position + distance < nodes) {
        *child = (locality->node + distance) % nodes;
    }
    step->combination = reduces ? STEP_FOLDS_OURS_FIRST : STEP_TAKES;
    return true;
}

/* Beyond a power of two, the first nodes pair up, and the odd one of each acts for both. */
static bool doubling_step(const network_t *network, int index, network_step_t *step)
{
    const int node = network->locality->node;
    const int levels = 31 - __builtin_clz((unsigned)network->locality->nodes);
    const int pairs = network->locality->nodes - (1 << levels);
    const bool is_paired = node < 2 * pairs;
    const bool rests = is_paired && node % 2 == 0;
    if (index == 0 && is_paired) {
        *(rests ? &step->to : &step->from) = node ^ 1;
        step->combination = STEP_FOLDS_THEIRS_FIRST;
    } else if (index == levels + 1 && is_paired) {
        *(rests ? &step->from : &step->to) = node ^ 1;
    } else if (index > 0 && index <= levels && !rests) {
        const int position = (is_paired ? node / 2 : node - pairs) ^ (1 << (index - 1));
        step->to = step->from = position < pairs ? 2 * position + 1 : position + pairs;
        step->combination = step->from < node ? STEP_FOLDS_THEIRS_FIRST : STEP_FOLDS_OURS_FIRST;
    }
    return index <= levels + 1;
}

static bool find_next_step(network_t *network)
{
    const byte_range_t all = {0, network->data_bytes};
    network->step = (network_step_t){NO_NODE, NO_NODE, all, all, STEP_TAKES};
    const int index = network->next_step++;
    if (network->gathers) {
        return bruck_step(network, index, &network->step);
    }
    if (collective_has_root(network->call->function->collective)) {
        return binomial_step(network, index, &network->step);
    }
    return doubling_step(network, index, &network->step);
}

static bool post(network_t *network, int node, oob_message_t message)
{
    message.rank = leader_of_node(network->locality, network->call, node);
    if (!oob_post(&message, network->locality->module->private_comm, network->tag)) {
        return false;
    }
    network->messages.items[network->messages.count++] = message;
    return true;
}

static bool post_receive(network_t *network)
{
    return post(network, network->step.from,
                (oob_message_t){.is_receive = true,
                                .data = network->incoming,
                                .bytes = network->incoming_bytes,
                                .may_be_shorter = true});
}

static bool post_send(network_t *network)
{
    const byte_range_t sent = network->step.sent;
    const header_t header = {network->turn, heading_of(network->signature)};
    memcpy(network->outgoing, &header, sizeof header);
    memcpy(network->outgoing + sizeof header, network->data + sent.first, sent.bytes);
    return post(network, network->step.to,
                (oob_message_t){.data = network->outgoing, .bytes = sizeof header + sent.bytes});
}

/* A bcast's receiver may have room to spare. */
static bool check_message(network_t *network, int rank, const header_t *header, size_t bytes)
{
    ompi_communicator_t *comm = network->call->comm;
    const heading_t own = heading_of(network->signature);
    if (header->turn != network->turn) {
        return FAIL("%s is at another call than rank %d", describe_rank(comm, rank).text,
                    ompi_comm_rank(comm));
    }
    if (network->call->function->collective == BCAST && bytes <= network->data_bytes &&
        headings_match_but_for_size(&header->heading, &own)) {
        network->data_bytes = network->step.received.bytes = bytes;
        return true;
    }
    if ((header->heading.bytes != own.bytes ||
         !headings_match_but_for_size(&header->heading, &own)) &&
        !heading_agrees(comm, rank, &header->heading, network->signature)) {
        return false;
    }
    if (bytes != network->step.received.bytes) {
        return fail_for_misfit(rank);
    }
    return true;
}

static bool take_message(void *owner, const oob_message_t *message)
{
    network_t *network = owner;
    if (!message->is_receive) {
        return true;
    }
    const header_t *header = message->data;
    if (header->turn < network->turn) {
        return post_receive(network); /* it is of a call that has failed here */
    }
    if (!check_message(network, message->rank, header, message->bytes - sizeof *header)) {
        return false;
    }
    const network_step_t *step = &network->step;
    void *ours = network->data + step->received.first;
    const void *theirs = header + 1;
    if (step->combination == STEP_TAKES || step->received.bytes == 0) {
        memcpy(ours, theirs, step->received.bytes);
        return true;
    }
    const bool is_ours_first = step->combination == STEP_FOLDS_OURS_FIRST;
    const void *operands[] = {is_ours_first ? ours : theirs, is_ours_first ? theirs : ours};
    host_fold(network->reduction,
              &(fold_t){step->received.bytes, &ours, 1, operands, .sources = LENGTH(operands)});
    return true;
}

bool network_progress(network_t *network, bool *busy, bool *done)
{
    for (;;) {
        if (!oob_collect(&network->messages, take_message, network)) {
            return false;
        }
        if (network->messages.count > 0) {
            return true;
        }
        *busy = true;
        *done = !find_next_step(network);
        if (*done) {
            return true;
        }
        if (network->step.to != NO_NODE && !post_send(network)) {
            return false;
        }
        if (network->step.from != NO_NODE && !post_receive(network)) {
            return false;
        }
    }
}

void network_close(network_t *network)
{
    if (network->memory == NULL) {
        return;
    }
    if (network->messages.count > 0) {
        oob_messages_t pending = network->messages;
        abandon_messages(&pending, network->locality->module->private_comm, network->memory);
    } else {
        recycling_give_back(network->memory, network->memory_bytes);
    }
    network->memory = NULL;
}
