#include "algorithms/plan/plan.h"

#include "support/array.h"
#include "support/error.h"

bool plan_cut_axis(plan_t *plan, int blocks)
{
    plan->blocks = blocks;
    plan->block_length = AXIS_LENGTH / (position_t)blocks;
    plan->block_owner = allocate((size_t)blocks, sizeof *plan->block_owner);
    return plan->block_owner != NULL;
}

/* Numbers the messages to and from each peer, and lists the peers and the incoming edges. */
static bool index_edges(plan_t *plan)
{
    const int ranks = plan->ranks;
    struct {
        int sent, received, first_incoming, peer_index;
    } *with = allocate((size_t)ranks, sizeof *with);
    if (with == NULL) {
        return false;
    }
    for (int i = 0; i < plan->edge_count; i++) {
        edge_t *edge = &plan->edges[i];
        if (edge->peer != PEER_SELF) {
            const bool outgoing = plan->ops[edge->op].kind == OP_OFFER;
            plan->peer_count += with[edge->peer].sent + with[edge->peer].received == 0;
            plan->incoming_count += !outgoing;
            edge->serial = outgoing ? with[edge->peer].sent++ : with[edge->peer].received++;
        }
    }
    plan->peers = allocate((size_t)plan->peer_count, sizeof *plan->peers);
    plan->incoming = allocate((size_t)plan->incoming_count, sizeof *plan->incoming);
    const bool allocated = plan->peers != NULL && plan->incoming != NULL;

    for (int rank = 0, peers = 0, incoming = 0; allocated && rank < ranks; rank++) {
        if (with[rank].sent + with[rank].received > 0) {
            with[rank].peer_index = peers;
            plan->peers[peers++] = rank;
        }
        with[rank].first_incoming = incoming;
        incoming += with[rank].received;
    }
    for (int i = 0; allocated && i < plan->edge_count; i++) {
        edge_t *edge = &plan->edges[i];
        if (edge->peer == PEER_SELF) {
            continue;
        }
        edge->peer_index = with[edge->peer].peer_index;
        if (plan->ops[edge->op].kind == OP_COMBINE) {
            plan->incoming[with[edge->peer].first_incoming + edge->serial] = i;
        }
    }
    free(with);
    return allocated;
}

/* A counting sort, which keeps the order within a step. */
static bool index_steps(plan_t *plan)
{
    int first = INT_MAX;
    int last = 0;
    for (int i = 0; i < plan->op_count; i++) {
        first = MIN(first, plan->ops[i].step);
        last = MAX(last, plan->ops[i].step);
        plan->waves = MAX(plan->waves, plan->ops[i].wave + 1);
    }
    plan->steps = plan->op_count > 0 ? (slice_t){first, last - first + 1} : (slice_t){0, 0};
    int *starts = plan->step_starts = allocate((size_t)plan->steps.count + 2, sizeof *starts);
    plan->by_step = allocate((size_t)plan->op_count, sizeof *plan->by_step);
    if (starts == NULL || plan->by_step == NULL) {
        return false;
    }
    for (int i = 0; i < plan->op_count; i++) {
        starts[plan->ops[i].step - first + 2] += plan->ops[i].kind == OP_COMBINE;
    }
    for (int i = 2; i <= plan->steps.count; i++) {
        starts[i] += starts[i - 1];
    }
    for (int i = 0; i < plan->op_count; i++) {
        if (plan->ops[i].kind == OP_COMBINE) {
            plan->by_step[starts[plan->ops[i].step - first + 1]++] = i;
        }
    }
    return true;
}

bool plan_index(plan_t *plan)
{
    if (!index_edges(plan)) {
        return false;
    }
    return index_steps(plan);
}

void plan_destroy(plan_t *plan)
{
    if (plan == NULL) {
        return;
    }
    free(plan->ops);
    free(plan->pieces);
    free(plan->edges);
    free(plan->by_step);
    free(plan->step_starts);
    free(plan->incoming);
    free(plan->peers);
    free(plan->block_owner);
    free(plan);
}

int plan_find_peer(const plan_t *plan, int rank)
{
    int index;
    PARTITION_POINT(index, plan->peer_count, plan->peers[index] < rank);
    return index < plan->peer_count && plan->peers[index] == rank ? index : -1;
}

int plan_find_incoming(const plan_t *plan, int peer, int serial)
{
    /* A peer's messages are consecutive, and numbered from 0. */
    int first;
    PARTITION_POINT(first, plan->incoming_count, plan->edges[plan->incoming[first]].peer < peer);
    if (serial < 0 || serial >= plan->incoming_count - first) {
        return -1;
    }
    const int edge = plan->incoming[first + serial];
    return plan->edges[edge].peer == peer ? edge : -1;
}

static int compare_positions(const void *a, const void *b)
{
    return COMPARE(*(const position_t *)a, *(const position_t *)b);
}

/* Several times faster than qsort on the tens of thousands of positions of a large plan. */
static void radix_sort(position_t *positions, position_t *spare, int count)
{
    for (int shift = 0; shift < 32; shift += 8) {
        const position_t *from = shift % 16 == 0 ? positions : spare;
        position_t *to = shift % 16 == 0 ? spare : positions;
        int next[257] = {0};
        for (int i = 0; i < count; i++) {
            next[(from[i] >> shift & 255) + 1]++;
        }
        for (int digit = 1; digit < 256; digit++) {
            next[digit] += next[digit - 1];
        }
        for (int i = 0; i < count; i++) {
            to[next[from[i] >> shift & 255]++] = from[i];
        }
    }
}

int sort_positions(position_t *positions, int count)
{
    position_t *spare = count > 64 ? calloc((size_t)count, sizeof *spare) : NULL;
    if (spare != NULL) {
        radix_sort(positions, spare, count);
    } else {
        qsort(positions, (size_t)count, sizeof *positions, compare_positions);
    }
    free(spare);
    int distinct = count > 0;
    for (int i = 1; i < count; i++) {
        if (positions[i] != positions[distinct - 1]) {
            positions[distinct++] = positions[i];
        }
    }
    return distinct;
}

int find_position(const position_t *positions, int count, position_t position)
{
    /* Without a branch on the data, which would be mispredicted half of the time. */
    int found = 0;
    for (; count > 1; count -= count / 2) {
        found += positions[found + count / 2] <= position ? count / 2 : 0;
    }
    return found;
}
