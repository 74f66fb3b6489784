#include "simulation.h"

#include "support/fault.h"

enum {
    MOST_STATES = 1 << 24
};

/* At equal times they happen in this order. */
typedef enum {
    EVENT_DONE,
    EVENT_ARRIVED,
    EVENT_READY,
    EVENT_REACHES_READER
} event_kind_t;

typedef struct {
    double time;
    event_kind_t kind;
    int tile, op, rank;
    int activity;
} event_t;

typedef struct {
    plan_t *plan;
    int node;
    int *blockers;   /* per tile and op: predecessors, and messages to come */
    int *unfinished; /* per tile */
    int oldest, next;
    double link_free[2], reducer_free;
    double *nic_free; /* its NIC's two directions */
} rank_t;

typedef struct {
    const question_t *question;
    int window;
    tiling_t tiling;
    rank_t *ranks;
    double *nic_free;
    size_t *node_bytes; /* per node and direction */
    ARRAY(event_t) heap;
    simulation_t *result;
    bool failed;
} machine_t;

plan_t *plan_for(const question_t *question, const choice_t *choice, int rank, int root)
{
    const collective_t collective = question->collective;
    const plan_request_t request = {collective, choice->schedule, rank,
                                    collective_has_root(collective) ? root : 0,
                                    collective == BCAST ? BUFFERS_IN_PLACE : BUFFERS_SEPARATE};
    return schedule_plan(question->topology, &request);
}

tiling_t tiling_for(const question_t *question, const choice_t *choice, const plan_t *plan)
{
    const int blocks = collective_has_blocks(question->collective) ? plan->ranks : 1;
    return tiling_create(blocks, round_up(question->bytes, (size_t)blocks), NULL,
                         choice->tile_bytes);
}

static bool precedes(const event_t *a, const event_t *b)
{
    return a->time != b->time   ? a->time < b->time
           : a->kind != b->kind ? a->kind < b->kind
           : a->tile != b->tile ? a->tile < b->tile
           : a->op != b->op     ? a->op < b->op
                                : a->rank < b->rank;
}

static void post(machine_t *machine, event_t event, event_kind_t kind, double time)
{
    event.kind = kind;
    event.time = time;
    if (!ARRAY_PUSH(machine->heap, event)) {
        machine->failed = true;
        return;
    }
    event_t *heap = machine->heap.items;
    int hole = machine->heap.count - 1;
    for (; hole > 0 && precedes(&event, &heap[(hole - 1) / 2]); hole = (hole - 1) / 2) {
        heap[hole] = heap[(hole - 1) / 2];
    }
    heap[hole] = event;
}

static event_t take_earliest(machine_t *machine)
{
    event_t *heap = machine->heap.items;
    const event_t earliest = heap[0];
    const event_t last = heap[--machine->heap.count];
    int hole = 0;
    for (int child = 1; child < machine->heap.count; child = 2 * hole + 1) {
        child += child + 1 < machine->heap.count && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &last)) {
            break;
        }
        heap[hole] = heap[child];
        hole = child;
    }
    heap[hole] = last;
    return earliest;
}

static void unblock(machine_t *machine, event_t event)
{
    const rank_t *rank = &machine->ranks[event.rank];
    if (--rank->blockers[event.tile * rank->plan->op_count + event.op] == 0) {
        post(machine, event, EVENT_READY, event.time);
    }
}

static void open_tiles(machine_t *machine, int index, double time)
{
    rank_t *rank = &machine->ranks[index];
    const int tiles = (int)machine->tiling.tiles;
    while (rank->oldest < rank->next && rank->unfinished[rank->oldest] == 0) {
        rank->oldest++;
    }
    for (; rank->next < LESSER(tiles, rank->oldest + machine->window); rank->next++) {
        for (int op = 0; op < rank->plan->op_count; op++) {
            unblock(machine, (event_t){.time = time, .tile = rank->next, .op = op, .rank = index});
        }
    }
}

static link_t link_between(const machine_t *machine, const rank_t *a, const rank_t *b)
{
    const topology_t *topology = machine->question->topology;
    const bool same_pod =
        tier_cluster_of(&topology->pods, a->node) == tier_cluster_of(&topology->pods, b->node);
    return model_link(&machine->question->tuning->model, topology,
                      a->node == b->node ? SAME_NODE
                      : same_pod         ? SAME_POD
                                         : OTHER_POD);
}

/* Takes a resource as soon as it is free, and returns when that is. */
static double reserve(double *free_from, double time, double duration)
{
    const double start = GREATER(*free_from, time);
    *free_from = start + duration;
    return start;
}

static double *port(rank_t *rank, const rank_t *other, int direction)
{
    return rank->node == other->node ? &rank->link_free[direction] : &rank->nic_free[direction];
}

static void start_op(machine_t *machine, event_t event)
{
    const model_t *model = &machine->question->tuning->model;
    rank_t *rank = &machine->ranks[event.rank];
    const op_t *op = &rank->plan->ops[event.op];
    activity_t activity = {
        event.rank, PEER_SELF, (size_t)event.tile,
        .bytes = tiling_op_bytes(&machine->tiling, rank->plan, (size_t)event.tile, op)};
    if (activity.bytes == 0 || (op->kind == OP_COMBINE && op->edges.count == 1)) {
        post(machine, event, EVENT_DONE, event.time);
        return;
    }

    event.activity = machine->result->activities.count;
    double duration =
        seconds_for((double)activity.bytes * (op->edges.count - 1), model->reduce_bandwidth);
    if (op->kind == OP_COMBINE) {
        activity.start = reserve(&rank->reducer_free, event.time, duration);
        post(machine, event, EVENT_DONE, activity.start + duration);
    } else {
        activity.peer = rank->plan->edges[op->edges.first].peer;
        const rank_t *peer = &machine->ranks[activity.peer];
        duration = model->gap * 1e-6 +
                   seconds_for((double)activity.bytes, link_between(machine, rank, peer).bandwidth);
        activity.start = reserve(port(rank, peer, OUTBOUND), event.time, duration);
        post(machine, event, EVENT_REACHES_READER, activity.start);
        if (rank->node != peer->node) {
            machine->node_bytes[2 * rank->node + OUTBOUND] += activity.bytes;
            machine->node_bytes[2 * peer->node + INBOUND] += activity.bytes;
        }
    }
    activity.arrival = activity.end = activity.start + duration;
    machine->failed |= !ARRAY_PUSH(machine->result->activities, activity);
}

/* A message cuts through to its reader's link, and waits only if that is busy. */
static void receive(machine_t *machine, event_t event)
{
    activity_t *activity = &machine->result->activities.items[event.activity];
    const rank_t *sender = &machine->ranks[event.rank];
    rank_t *reader = &machine->ranks[activity->peer];
    const double duration = activity->end - activity->start;
    const double flight =
        link_between(machine, sender, reader).latency - machine->question->tuning->model.gap;
    activity->arrival = reserve(port(reader, sender, INBOUND), event.time, duration) + duration +
                        GREATER(flight, 0) * 1e-6;
    post(machine, event, EVENT_DONE, activity->arrival);

    const edge_t *edge = &sender->plan->edges[sender->plan->ops[event.op].edges.first];
    event.op = reader->plan->edges[plan_find_incoming(reader->plan, event.rank, edge->sequence)].op;
    event.rank = activity->peer;
    post(machine, event, EVENT_ARRIVED, activity->arrival);
}

static void finish_op(machine_t *machine, event_t event)
{
    rank_t *rank = &machine->ranks[event.rank];
    const slice_t successors = rank->plan->ops[event.op].successors;
    for (int i = 0; i < successors.count; i++) {
        event.op = rank->plan->successors[successors.first + i];
        unblock(machine, event);
    }
    if (--rank->unfinished[event.tile] == 0) {
        open_tiles(machine, event.rank, event.time);
    }
    machine->result->seconds = event.time;
}

static bool set_up_rank(machine_t *machine, const choice_t *choice, int index, int root)
{
    const topology_t *topology = machine->question->topology;
    rank_t *rank = &machine->ranks[index];
    const plan_t *plan = rank->plan = plan_for(machine->question, choice, index, root);
    if (plan == NULL) {
        return false;
    }
    rank->node = topology_node_of(topology, index);
    const int local = topology->seat_of[index] - topology->nodes.start[rank->node];
    rank->nic_free =
        &machine->nic_free[2 * (size_t)(rank->node * topology->nics + local % topology->nics)];

    machine->tiling = tiling_for(machine->question, choice, plan);
    const size_t tiles = machine->tiling.tiles;
    if ((double)tiles * plan->op_count * topology->size > MOST_STATES) {
        return FAIL("the schedule has too many steps to simulate");
    }
    rank->blockers = allocate(tiles * (size_t)plan->op_count, sizeof *rank->blockers);
    rank->unfinished = allocate(tiles, sizeof *rank->unfinished);
    for (size_t tile = 0; rank->blockers != NULL && rank->unfinished != NULL && tile < tiles;
         tile++) {
        int *blockers = &rank->blockers[tile * (size_t)plan->op_count];
        rank->unfinished[tile] = plan->op_count;
        for (int op = 0; op < plan->op_count; op++) {
            blockers[op] = plan->ops[op].predecessors + 1; /* and the tile's opening */
        }
        for (int i = 0; i < plan->incoming_count; i++) {
            const int op = plan->edges[plan->incoming[i]].op;
            blockers[op] += tiling_op_bytes(&machine->tiling, plan, tile, &plan->ops[op]) > 0;
        }
    }
    return rank->blockers != NULL && rank->unfinished != NULL;
}

static bool run(machine_t *machine)
{
    const topology_t *topology = machine->question->topology;
    for (int rank = 0; rank < topology->size; rank++) {
        open_tiles(machine, rank, 0);
    }
    static void (*const handlers[])(machine_t *, event_t) = {[EVENT_DONE] = finish_op,
                                                             [EVENT_ARRIVED] = unblock,
                                                             [EVENT_READY] = start_op,
                                                             [EVENT_REACHES_READER] = receive};
    while (machine->heap.count > 0 && !machine->failed) {
        const event_t event = take_earliest(machine);
        handlers[event.kind](machine, event);
    }
    simulation_t *result = machine->result;
    result->tiles = machine->tiling.tiles;
    for (int node = 0; node < topology->nodes.clusters; node++) {
        result->most_sent = GREATER(result->most_sent, machine->node_bytes[2 * node + OUTBOUND]);
        result->most_received =
            GREATER(result->most_received, machine->node_bytes[2 * node + INBOUND]);
    }
    for (int rank = 0; rank < topology->size && !machine->failed; rank++) {
        if (machine->ranks[rank].plan->op_count > 0 &&
            (size_t)machine->ranks[rank].oldest < result->tiles) {
            return FAIL("the schedule deadlocks on rank %d", rank);
        }
    }
    return !machine->failed || FAIL("out of host memory for the simulation");
}

bool simulate(const question_t *question, const choice_t *choice, int root, simulation_t *result)
{
    const topology_t *topology = question->topology;
    const size_t nodes = (size_t)topology->nodes.clusters;
    *result = (simulation_t){0};
    machine_t machine = {.question = question,
                         .window = choice->window,
                         .ranks = allocate((size_t)topology->size, sizeof(rank_t)),
                         .nic_free = allocate(2 * nodes * (size_t)topology->nics, sizeof(double)),
                         .node_bytes = allocate(2 * nodes, sizeof(size_t)),
                         .result = result};
    bool ok = machine.ranks != NULL && machine.nic_free != NULL && machine.node_bytes != NULL;
    for (int rank = 0; ok && rank < topology->size; rank++) {
        ok = set_up_rank(&machine, choice, rank, root);
    }
    ok = ok && run(&machine);

    for (int rank = 0; machine.ranks != NULL && rank < topology->size; rank++) {
        plan_destroy(machine.ranks[rank].plan);
        free(machine.ranks[rank].blockers);
        free(machine.ranks[rank].unfinished);
    }
    free(machine.ranks);
    free(machine.nic_free);
    free(machine.node_bytes);
    free(machine.heap.items);
    return ok;
}
