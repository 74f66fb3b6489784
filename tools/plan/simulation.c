#include "simulation.h"

#include "algorithms/one_launch.h"
#include "support/error.h"

enum {
    MOST_STATES = 1 << 24
};

/* At equal times they happen in this order. */
typedef enum {
    EVENT_UNBLOCKS, /* one of the things that a cycle waits for has happened */
    EVENT_WRITTEN,  /* one of its launch's parts has finished */
    EVENT_READY,
    EVENT_REACHES_READER
} event_kind_t;

typedef struct {
    double time;
    event_kind_t kind;
    int rank, pipeline, cycle;
    int activity;
    bool is_on_host; /* the cycle, which then has no launch */
} event_t;

typedef struct {
    int blockers; /* the cycle before, spans to come, and slots that are still in use */
    int parts;    /* of the launch, that have not finished */
} cycle_state_t;

typedef struct {
    plan_t *plan;
    int node;
    cycle_state_t *cycles[MOST_PIPELINES]; /* from the plan's first step on */
    int unfinished_cycles;
    double link_free[2], reducer_free, host_free;
    double trunk_free; /* if it is the first of its branch: the way out of that */
    double *nic_free;  /* its NIC's two directions */
} rank_t;

typedef struct {
    const question_t *question;
    pipelining_t pipelining;
    bool folds_on_host;
    tiling_t tiling;
    rank_t *ranks;
    double *nic_free;
    size_t *node_bytes; /* per node and direction */
    ARRAY(event_t) heap;
    work_list_t work;
    simulation_t *result;
    bool failed;
} machine_t;

plan_t *plan_for(const question_t *question, const choice_t *choice, int rank, int root)
{
    const collective_t collective = question->collective;
    const plan_request_t request = {
        collective, choice->schedule, rank, collective_has_root(collective) ? root : 0,
        .buffers = collective == BCAST ? BUFFERS_IN_PLACE : BUFFERS_SEPARATE};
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
    if (a->time != b->time) {
        return a->time < b->time;
    }
    const int left[] = {(int)a->kind, a->cycle, a->pipeline, a->rank, a->activity};
    const int right[] = {(int)b->kind, b->cycle, b->pipeline, b->rank, b->activity};
    int i = 0;
    while (i < LENGTH(left) - 1 && left[i] == right[i]) {
        i++;
    }
    return left[i] < right[i];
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

/* NULL if the rank has no such cycle. */
static cycle_state_t *state_of(const machine_t *machine, event_t event)
{
    const rank_t *rank = &machine->ranks[event.rank];
    const cycle_t end =
        pipeline_end(&machine->pipelining, rank->plan, &machine->tiling, event.pipeline);
    if (event.cycle >= end) {
        return NULL;
    }
    return &rank->cycles[event.pipeline][event.cycle - rank->plan->steps.first];
}

/* The same pipeline, on some rank and some cycles later. */
static event_t later(event_t event, int rank, int cycles)
{
    event.rank = rank;
    event.cycle += cycles;
    return event;
}

static void add_blocker(machine_t *machine, event_t event)
{
    cycle_state_t *state = state_of(machine, event);
    if (state != NULL) {
        state->blockers++;
    }
}

static void unblock(machine_t *machine, event_t event)
{
    cycle_state_t *state = state_of(machine, event);
    if (state != NULL && --state->blockers == 0) {
        post(machine, event, EVENT_READY, event.time);
    }
}

static link_t link_between(const machine_t *machine, const rank_t *a, const rank_t *b)
{
    const topology_t *topology = machine->question->topology;
    const bool same_pod =
        tier_cluster_of(&topology->pods, a->node) == tier_cluster_of(&topology->pods, b->node);
    const model_t *model = &machine->question->tuning->model;
    if (topology->pcie && topology_joins(topology, &topology->cliques, (int)(a - machine->ranks),
                                         (int)(b - machine->ranks))) {
        return model_clique_link(model, topology);
    }
    if (a->node == b->node) {
        return model_link(model, topology, SAME_NODE);
    }
    return model_link(model, topology, same_pod ? SAME_POD : OTHER_POD);
}

/* Takes a resource as soon as it is free, and returns when that is. */
static double reserve(double *free_from, double time, double duration)
{
    const double start = MAX(*free_from, time);
    *free_from = start + duration;
    return start;
}

static double *port(rank_t *rank, const rank_t *other, int direction)
{
    return rank->node == other->node ? &rank->link_free[direction] : &rank->nic_free[direction];
}

static bool is_written(const machine_t *machine, int sender, int reader)
{
    return machine->question->tuning->model.mapping &&
           machine->ranks[sender].node == machine->ranks[reader].node;
}

/* Of what the event's cycle sends. A link's latency includes the sender's launch. */
static double flight(const machine_t *machine, event_t event, int reader)
{
    const model_t *model = &machine->question->tuning->model;
    const link_t link = link_between(machine, &machine->ranks[event.rank], &machine->ranks[reader]);
    return MAX(link.latency - model->gap - (event.is_on_host ? model->launch : 0), 0) * 1e-6;
}

static bool reuses_slot(const machine_t *machine, const work_t *work)
{
    return work->tile + pipelining_slots(&machine->pipelining) < machine->tiling.tiles;
}

static void list_work(machine_t *machine, event_t event)
{
    machine->failed |=
        !cycle_list_work(&machine->pipelining, machine->ranks[event.rank].plan, &machine->tiling,
                         event.pipeline, event.cycle, &machine->work);
}

/* Returns when the span starts, and lengthens it if it crosses a slower trunk. */
static double pass_trunk(machine_t *machine, int sender, int reader, size_t bytes, double start,
                         double *duration)
{
    const topology_t *topology = machine->question->topology;
    const tier_t *branches = &topology->branches;
    if (!topology->pcie || topology_joins(topology, branches, sender, reader)) {
        return start;
    }
    const int first =
        topology->rank_at[branches->start[tier_cluster_of(branches, topology->vrank_of[sender])]];
    const double on_trunk = seconds_for(
        (double)bytes, model_trunk_bandwidth(&machine->question->tuning->model, topology));
    *duration = MAX(*duration, on_trunk);
    return reserve(&machine->ranks[first].trunk_free, start, on_trunk);
}

static void send_span(machine_t *machine, event_t event, const work_t *work, int peer, double gap)
{
    const question_t *question = machine->question;
    rank_t *rank = &machine->ranks[event.rank];
    const rank_t *reader = &machine->ranks[peer];
    const double bandwidth = link_between(machine, rank, reader).bandwidth;
    double duration = gap + seconds_for((double)work->bytes, bandwidth);
    if (rank->node != reader->node) {
        duration = model_network_seconds(&question->tuning->model, question->topology,
                                         (double)work->bytes, bandwidth);
        machine->node_bytes[2 * rank->node + OUTBOUND] += work->bytes;
        machine->node_bytes[2 * reader->node + INBOUND] += work->bytes;
    }
    double start = reserve(port(rank, reader, OUTBOUND), event.time, duration);
    if (rank->node == reader->node) {
        start = pass_trunk(machine, event.rank, peer, work->bytes, start, &duration);
    }
    event.activity = machine->result->activities.count;
    machine->failed |= !ARRAY_PUSH(machine->result->activities,
                                   (activity_t){event.rank, peer, work->tile, work->bytes, start,
                                                start + duration, start + duration});
    post(machine, event, EVENT_REACHES_READER, start);
}

/* Returns when the reducer has finished with it. */
static double fold(machine_t *machine, event_t event, const work_t *work)
{
    rank_t *rank = &machine->ranks[event.rank];
    const int operands = rank->plan->ops[work->op].edges.count - 1;
    if (operands == 0) {
        return event.time;
    }
    const double bytes = (double)work->bytes * operands;
    const double duration = event.is_on_host ? model_host_reduction(bytes)
                                             : model_reduction(&machine->question->tuning->model,
                                                               machine->question->topology, bytes);
    const double start = reserve(&rank->reducer_free, event.time, duration);
    machine->failed |= !ARRAY_PUSH(machine->result->activities,
                                   (activity_t){event.rank, PEER_SELF, work->tile, work->bytes,
                                                start, start + duration, start + duration});
    return start + duration;
}

/* Whether the op has only scratch and the network's messages, which are all pinned memory. */
static bool is_in_pinned_memory(const machine_t *machine, const rank_t *rank, int index)
{
    const plan_t *plan = rank->plan;
    const op_t *op = &plan->ops[index];
    bool is_pinned = true;
    for (int i = 0; i < op->pieces.count; i++) {
        const piece_t *piece = &plan->pieces[op->pieces.first + i];
        is_pinned &= piece->from >= BUFFER_SCRATCH && piece->to >= BUFFER_SCRATCH;
    }
    for (int i = 0; i < op->edges.count; i++) {
        const int peer = plan->edges[op->edges.first + i].peer;
        is_pinned &= peer == PEER_SELF || machine->ranks[peer].node != rank->node;
    }
    FOR_EACH_OFFER (offer, plan, index) {
        is_pinned &= machine->ranks[plan_offer_edge(plan, offer)->peer].node != rank->node;
    }
    return is_pinned;
}

/* The launch folds, and then writes to the peers in the node. */
static void launch(machine_t *machine, event_t event)
{
    const model_t *model = &machine->question->tuning->model;
    rank_t *rank = &machine->ranks[event.rank];
    cycle_state_t *state = state_of(machine, event);
    list_work(machine, event);
    event.is_on_host = machine->folds_on_host;
    ARRAY_FOR_EACH (work, machine->work) {
        event.is_on_host = event.is_on_host && is_in_pinned_memory(machine, rank, work->op);
    }
    if (machine->work.count > 0 && !event.is_on_host) {
        event.time =
            reserve(&rank->host_free, event.time, model_launch(model, machine->question->topology));
    }
    ARRAY_FOR_EACH (work, machine->work) {
        event.time = fold(machine, event, work);
    }
    state->parts = 1;
    post(machine, event, EVENT_WRITTEN, event.time);

    ARRAY_FOR_EACH (work, machine->work) {
        FOR_EACH_OFFER (offer, rank->plan, work->op) {
            const int reader = plan_offer_edge(rank->plan, offer)->peer;
            if (!is_written(machine, event.rank, reader)) {
                continue;
            }
            if (state->parts++ == 1) {
                reserve(&rank->link_free[OUTBOUND], event.time, model->gap * 1e-6);
            }
            send_span(machine, event, work, reader, 0);
        }
    }
}

/* A span cuts through to its reader's link, and waits only if that is busy. */
static void receive(machine_t *machine, event_t event)
{
    activity_t *activity = &machine->result->activities.items[event.activity];
    const double duration = activity->end - activity->start;
    double *link = port(&machine->ranks[activity->peer], &machine->ranks[event.rank], INBOUND);
    const double landed = reserve(link, event.time, duration) + duration;
    activity->arrival = landed + flight(machine, event, activity->peer);
    if (is_written(machine, event.rank, activity->peer)) {
        post(machine, event, EVENT_WRITTEN, landed);
    } else {
        post(machine, later(event, activity->peer, 1), EVENT_UNBLOCKS, activity->arrival);
        post(machine, later(event, event.rank, 2), EVENT_UNBLOCKS, activity->arrival);
    }
}

/* After the launch, the host signals the peers in the node, and sends to the others. */
static void finish_part(machine_t *machine, event_t event)
{
    if (--state_of(machine, event)->parts > 0) {
        return;
    }
    const model_t *model = &machine->question->tuning->model;
    const plan_t *plan = machine->ranks[event.rank].plan;
    list_work(machine, event);
    ARRAY_FOR_EACH (work, machine->work) {
        FOR_EACH_OFFER (offer, plan, work->op) {
            const int reader = plan_offer_edge(plan, offer)->peer;
            if (is_written(machine, event.rank, reader)) {
                post(machine, later(event, reader, 1), EVENT_UNBLOCKS,
                     event.time + flight(machine, event, reader));
            } else {
                send_span(machine, event, work, reader, model->gap * 1e-6);
            }
        }
        const slice_t sources = plan->ops[work->op].edges;
        for (int i = 0; reuses_slot(machine, work) && i < sources.count; i++) {
            const int writer = plan->edges[sources.first + i].peer;
            if (writer != PEER_SELF && is_written(machine, writer, event.rank)) {
                post(machine, later(event, writer, 1), EVENT_UNBLOCKS,
                     event.time + flight(machine, event, writer));
            }
        }
    }
    post(machine, later(event, event.rank, 1), EVENT_UNBLOCKS, event.time);
    machine->ranks[event.rank].unfinished_cycles--;
    machine->result->seconds = event.time + model_launch(model, machine->question->topology);
}

static void count_blockers(machine_t *machine, event_t event)
{
    const plan_t *plan = machine->ranks[event.rank].plan;
    add_blocker(machine, event);
    list_work(machine, event);
    ARRAY_FOR_EACH (work, machine->work) {
        FOR_EACH_OFFER (offer, plan, work->op) {
            const int reader = plan_offer_edge(plan, offer)->peer;
            add_blocker(machine, later(event, reader, 1));
            if (!is_written(machine, event.rank, reader) || reuses_slot(machine, work)) {
                add_blocker(machine, later(event, event.rank, 2));
            }
        }
    }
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
    const int local = topology->vrank_of[index] - topology->nodes.start[rank->node];
    rank->nic_free =
        &machine->nic_free[2 * (size_t)(rank->node * topology->nics + local % topology->nics)];

    machine->tiling = tiling_for(machine->question, choice, plan);
    if ((double)machine->tiling.tiles * plan->op_count * topology->size > MOST_STATES) {
        return FAIL("the schedule has too many steps to simulate");
    }
    for (int pipeline = 0; pipeline < machine->pipelining.pipelines; pipeline++) {
        const cycle_t cycles =
            pipeline_end(&machine->pipelining, plan, &machine->tiling, pipeline) -
            plan->steps.first;
        rank->unfinished_cycles += (int)cycles;
        rank->cycles[pipeline] = allocate((size_t)cycles, sizeof(cycle_state_t));
        if (rank->cycles[pipeline] == NULL) {
            return false;
        }
    }
    return true;
}

static void start_pipeline(machine_t *machine, int rank, int pipeline)
{
    const event_t first = {
        .rank = rank, .pipeline = pipeline, .cycle = machine->ranks[rank].plan->steps.first};
    for (event_t event = first; state_of(machine, event) != NULL; event.cycle++) {
        count_blockers(machine, event);
    }
    post(machine, first, EVENT_UNBLOCKS, 0);
}

static bool run(machine_t *machine)
{
    const topology_t *topology = machine->question->topology;
    for (int rank = 0; rank < topology->size; rank++) {
        for (int pipeline = 0; pipeline < machine->pipelining.pipelines; pipeline++) {
            start_pipeline(machine, rank, pipeline);
        }
    }
    static void (*const handlers[])(machine_t *, event_t) = {[EVENT_UNBLOCKS] = unblock,
                                                             [EVENT_WRITTEN] = finish_part,
                                                             [EVENT_READY] = launch,
                                                             [EVENT_REACHES_READER] = receive};
    while (machine->heap.count > 0 && !machine->failed) {
        const event_t event = take_earliest(machine);
        handlers[event.kind](machine, event);
    }
    simulation_t *result = machine->result;
    result->tiles = machine->tiling.tiles;
    for (int node = 0; node < topology->nodes.clusters; node++) {
        result->most_sent = MAX(result->most_sent, machine->node_bytes[2 * node + OUTBOUND]);
        result->most_received = MAX(result->most_received, machine->node_bytes[2 * node + INBOUND]);
    }
    for (int rank = 0; rank < topology->size && !machine->failed; rank++) {
        if (machine->ranks[rank].unfinished_cycles > 0) {
            return FAIL("the schedule deadlocks on rank %d", rank);
        }
    }
    return !machine->failed || FAIL("out of host memory for the simulation");
}

static bool simulate_cycles(const question_t *question, const choice_t *choice, int root,
                            simulation_t *result)
{
    const topology_t *topology = question->topology;
    const size_t nodes = (size_t)topology->nodes.clusters;
    *result = (simulation_t){0};
    machine_t machine = {.question = question,
                         .pipelining = choice->pipelining,
                         .folds_on_host = choice->schedule.folds_on_host,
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
        for (int pipeline = 0; pipeline < MOST_PIPELINES; pipeline++) {
            free(machine.ranks[rank].cycles[pipeline]);
        }
    }
    free(machine.ranks);
    free(machine.nic_free);
    free(machine.node_bytes);
    free(machine.heap.items);
    free(machine.work.items);
    return ok;
}

bool simulate(const question_t *question, const choice_t *choice, int root, simulation_t *result)
{
    if (!schedule_is_one_launch(&choice->schedule)) {
        return simulate_cycles(question, choice, root, result);
    }
    const topology_t *topology = question->topology;
    tuning_t inside = *question->tuning;
    inside.model = one_launch_model(&question->tuning->model, topology);
    question_t in_kernel = *question;
    in_kernel.tuning = &inside;
    const bool simulated = simulate_cycles(&in_kernel, choice, root, result);
    result->seconds +=
        model_launch(&question->tuning->model, topology) - model_launch(&inside.model, topology);
    return simulated;
}
