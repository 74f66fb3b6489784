#include "algorithms/lowering.h"

#include "algorithms/hazards.h"
#include "support/fault.h"

/* The latest value of one cell. */
typedef struct {
    int carrier; /* the combine that last covered it, or NONE */
    uint8_t holder;
    bool offered;
} value_t;

/* Ranges in the order in which they travel. */
typedef struct {
    const range_t *ranges;
    const int *first_cells;
    int count;
} span_t;

typedef struct {
    const contract_t *contract;
    bool failed;
    position_t *cuts;       /* cell i is [cuts[i], cuts[i + 1]) */
    position_t cell_length; /* if all have the same, which saves sorting and searching; or 0 */
    value_t *values;
    int *first_cells; /* per range of the builder */
    hazards_t hazards;
    ARRAY(op_t) ops;
    ARRAY(piece_t) pieces;
    ARRAY(edge_t) edges;
    int rescue;      /* the copy of an input that the output overwrites, or NONE */
    int batch_begin; /* its first op */
    int gate;        /* what the batch's messages wait for, or NONE */
} lowering_t;

/* As a combine's target: wherever each cell is now. */
#define BUFFER_UNMOVED BUFFER_COUNT

static const int only_self[] = {PEER_SELF};

static int first_cell(const lowering_t *state, range_t range)
{
    return state->cell_length > 0
               ? (int)(range.begin / state->cell_length)
               : find_position(state->cuts, state->hazards.cells + 1, range.begin);
}

#define FOR_EACH_CELL(cell, state, span)                  \
    for (int range_ = 0; range_ < (span).count; range_++) \
        for (int(cell) = (span).first_cells[range_];      \
             (state)->cuts[cell] < (span).ranges[range_].end; (cell)++)

static bool contains(range_t outer, range_t inner)
{
    return outer.begin <= inner.begin && inner.end <= outer.end;
}

static bool is_part_of(range_t outer, range_t inner)
{
    return contains(outer, inner) && !contains(inner, outer);
}

static range_t cell_range(const lowering_t *state, int cell)
{
    return (range_t){state->cuts[cell], state->cuts[cell + 1]};
}

static bool cut_at_blocks(lowering_t *state, const plan_t *plan)
{
    state->cell_length = plan->block_length;
    state->hazards.cells = plan->blocks;
    state->cuts = allocate((size_t)plan->blocks + 1, sizeof *state->cuts);
    for (int block = 0; state->cuts != NULL && block < plan->blocks; block++) {
        state->cuts[block + 1] = state->cuts[block] + plan->block_length;
    }
    return state->cuts != NULL;
}

static bool cut_at_ranges(lowering_t *state, const plan_builder_t *builder)
{
    const contract_t *contract = state->contract;
    const int most = 2 * (builder->ranges.count + 2);
    position_t *cuts = state->cuts = allocate((size_t)most, sizeof *cuts);
    if (cuts == NULL) {
        return false;
    }
    for (int i = 0; i < builder->ranges.count + 2; i++) {
        const range_t range = i == 0   ? contract->input
                              : i == 1 ? contract->output
                                       : builder->ranges.items[i - 2];
        *cuts++ = range.begin;
        *cuts++ = range.end;
    }
    const int cells = sort_positions(state->cuts, most) - 1;
    state->hazards.cells = cells;
    cuts = realloc(state->cuts, ((size_t)cells + 1) * sizeof *cuts);
    state->cuts = cuts != NULL ? cuts : state->cuts;
    return true;
}

static bool cut_into_cells(lowering_t *state, const plan_builder_t *builder, const plan_t *plan)
{
    const contract_t *contract = state->contract;
    if (!(contract->whole_blocks ? cut_at_blocks(state, plan) : cut_at_ranges(state, builder))) {
        return false;
    }
    const int cells = state->hazards.cells;
    state->first_cells = allocate((size_t)builder->ranges.count, sizeof *state->first_cells);
    for (int i = 0; state->first_cells != NULL && i < builder->ranges.count; i++) {
        state->first_cells[i] = first_cell(state, builder->ranges.items[i]);
    }

    state->values = allocate((size_t)cells, sizeof *state->values);
    for (int cell = 0; state->values != NULL && cell < cells; cell++) {
        const bool in_output = contract->buffers == BUFFERS_IN_PLACE &&
                               contains(contract->output, cell_range(state, cell));
        state->values[cell] = (value_t){NONE, in_output ? BUFFER_OUTPUT : BUFFER_INPUT, false};
    }
    return state->first_cells != NULL && state->values != NULL;
}

/* Returns the new op's index. */
static int begin_op(lowering_t *state, op_kind_t kind, const int *peers, int count)
{
    const int index = state->ops.count;
    const op_t op = {.kind = kind,
                     .pieces = {state->pieces.count, 0},
                     .edges = {state->edges.count, count},
                     .carrier = NONE};
    state->failed |= !ARRAY_PUSH(state->ops, op);
    for (int i = 0; i < count; i++) {
        state->failed |= !ARRAY_PUSH(state->edges, (edge_t){.peer = peers[i], .op = index});
    }
    hazards_begin_op(&state->hazards);
    return index;
}

static void add_piece(lowering_t *state, op_t *op, piece_t piece)
{
    piece_t *last = ARRAY_LAST(state->pieces);
    if (op->pieces.count > 0 && last != NULL && last->range.end == piece.range.begin &&
        last->from == piece.from && last->to == piece.to) {
        last->range.end = piece.range.end;
    } else if (ARRAY_PUSH(state->pieces, piece)) {
        op->pieces.count++;
    } else {
        state->failed = true;
    }
}

static int add_combine(lowering_t *state, span_t span, const int *peers, int count, buffer_t target)
{
    const int index = begin_op(state, OP_COMBINE, peers, count);
    if (state->failed) {
        return NONE;
    }
    const bool reads_local = count > 1 || peers[0] == PEER_SELF;
    FOR_EACH_CELL(cell, state, span)
    {
        value_t *value = &state->values[cell];
        const uint8_t to = target == BUFFER_UNMOVED ? value->holder : (uint8_t)target;
        const uint8_t from = reads_local ? value->holder : to;
        add_piece(state, &state->ops.items[index], (piece_t){cell_range(state, cell), from, to});
        if (reads_local) {
            hazards_read(&state->hazards, from, cell);
        }
        if (target == BUFFER_OUTPUT) {
            hazards_follow(&state->hazards, state->rescue);
        }
        if (target != BUFFER_UNMOVED) {
            hazards_write(&state->hazards, to, cell);
            *value = (value_t){.holder = to};
        }
        value->carrier = index;
    }
    return index;
}

/* The combine whose result is exactly the span's present value, in the same order; or NONE. */
static int find_carrier(const lowering_t *state, span_t span)
{
    const int carrier = state->values[span.first_cells[0]].carrier;
    if (carrier == NONE) {
        return NONE;
    }
    const slice_t pieces = state->ops.items[carrier].pieces;
    const piece_t *piece = &state->pieces.items[pieces.first];
    const piece_t *end = piece + pieces.count;
    position_t next = piece->range.begin;
    FOR_EACH_CELL(cell, state, span)
    {
        if (state->values[cell].carrier != carrier || piece == end || state->cuts[cell] != next) {
            return NONE;
        }
        next = state->cuts[cell + 1];
        if (next == piece->range.end && ++piece < end) {
            next = piece->range.begin;
        }
    }
    return piece == end ? carrier : NONE;
}

static void add_offer(lowering_t *state, span_t span, int peer)
{
    int carrier = find_carrier(state, span);
    if (carrier == NONE) {
        carrier = add_combine(state, span, only_self, 1, BUFFER_UNMOVED);
    }
    const int index = begin_op(state, OP_OFFER, &peer, 1);
    if (state->failed) {
        return;
    }
    state->ops.items[index].carrier = carrier;
    state->ops.items[index].pieces = state->ops.items[carrier].pieces;
    hazards_follow(&state->hazards, carrier);
    FOR_EACH_CELL(cell, state, span)
    {
        hazards_read(&state->hazards, state->values[cell].holder, cell);
        state->values[cell].offered = true;
    }
}

/*
 * Results go to the output if the whole span belongs there. A reduction must not overwrite a value
 * that it has offered, or two ranks that exchange a span would each wait for the other to read it.
 */
static buffer_t choose_target(const lowering_t *state, span_t span, bool reducing)
{
    bool ruled_out[BUFFER_COUNT] = {false};
    ruled_out[BUFFER_OUTPUT] = state->contract->buffers == BUFFERS_FOREIGN_OUTPUT;
    FOR_EACH_CELL(cell, state, span)
    {
        ruled_out[BUFFER_OUTPUT] |= !contains(state->contract->output, cell_range(state, cell));
        ruled_out[state->values[cell].holder] |= reducing && state->values[cell].offered;
    }
    return !ruled_out[BUFFER_OUTPUT]    ? BUFFER_OUTPUT
           : !ruled_out[BUFFER_SCRATCH] ? BUFFER_SCRATCH
                                        : BUFFER_SPARE;
}

static void add_message(lowering_t *state, const plan_builder_t *builder, step_t step)
{
    const int *peers = &builder->peers.items[step.peers.first];
    const int reader = step.kind == STEP_OFFER ? peers[0] : builder->rank;
    if (step.ranges.count == 0 || reader == state->contract->source) {
        return;
    }
    const span_t span = {&builder->ranges.items[step.ranges.first],
                         &state->first_cells[step.ranges.first], step.ranges.count};
    if (step.kind == STEP_OFFER) {
        add_offer(state, span, reader);
    } else {
        const buffer_t target = choose_target(state, span, step.kind == STEP_REDUCE);
        add_combine(state, span, peers, step.peers.count, target);
    }
    hazards_follow(&state->hazards, state->gate);
}

/* An empty combine joins two batches, which would otherwise need the product of their sizes. */
static void begin_batch(lowering_t *state)
{
    state->gate = begin_op(state, OP_COMBINE, only_self, 1);
    hazards_follow_all(&state->hazards, state->batch_begin);
    state->batch_begin = state->gate;
}

static void add_step(lowering_t *state, const plan_builder_t *builder, step_t step)
{
    if (step.kind == STEP_BEGIN_LANE) {
        state->gate = NONE;
        state->batch_begin = state->ops.count;
    } else if (step.kind == STEP_BEGIN_BATCH) {
        begin_batch(state);
    } else {
        add_message(state, builder, step);
    }
}

/* Whether the input is a block that will lie, or travel, beside others. */
static bool input_joins_others(const contract_t *contract, const plan_builder_t *builder)
{
    bool joins = is_part_of(contract->output, contract->input);
    for (int i = 0; !joins && i < builder->ranges.count; i++) {
        joins = is_part_of(builder->ranges.items[i], contract->input);
    }
    return joins;
}

/* Copies an input that is foreign, that joins other blocks, or that the output will overwrite. */
static void load_input(lowering_t *state, const plan_builder_t *builder)
{
    const contract_t *contract = state->contract;
    const range_t input = {contract->input.begin, contract->overwrites_input
                                                      ? contract->output.begin
                                                      : contract->input.end};
    const bool foreign = contract->buffers == BUFFERS_FOREIGN_INPUT;
    const bool needed = contract->buffers == BUFFERS_IN_PLACE
                            ? contract->overwrites_input
                            : foreign || input_joins_others(contract, builder);
    if (input.begin == input.end || !needed) {
        return;
    }
    const int first = first_cell(state, input);
    const span_t span = {&input, &first, 1};
    const int copy = add_combine(state, span, only_self, 1, choose_target(state, span, false));
    state->rescue = contract->overwrites_input ? copy : NONE;
    if (foreign) {
        FOR_EACH_CELL(cell, state, span)
        {
            state->values[cell].carrier = NONE;
        }
    }
}

static bool is_on_whole(const plan_builder_t *builder, step_t step, range_t whole)
{
    return step.ranges.count == 1 && contains(builder->ranges.items[step.ranges.first], whole);
}

/*
 * A vector that is offered whole and then reduced in place must be copied, before or after. Before
 * is better: peers can map the copy, and the result does not wait until they have read it.
 */
static void set_input_aside(lowering_t *state, const plan_builder_t *builder)
{
    const range_t input = state->contract->input;
    const step_t *steps = builder->steps.items;
    int offers = 0;
    while (offers < builder->steps.count && steps[offers].kind == STEP_OFFER &&
           is_on_whole(builder, steps[offers], input)) {
        offers++;
    }
    if (state->contract->buffers == BUFFERS_IN_PLACE && offers > 0 &&
        offers == builder->steps.count - 1 && steps[offers].kind == STEP_REDUCE) {
        const int first = first_cell(state, input);
        add_combine(state, (span_t){&input, &first, 1}, only_self, 1, BUFFER_SCRATCH);
    }
}

/* Copies out each run of results that did not end up in the output. */
static void store_output(lowering_t *state)
{
    const range_t output = state->contract->output;
    for (int cell = first_cell(state, output); state->cuts[cell] < output.end;) {
        const int first = cell;
        range_t run = {state->cuts[cell], state->cuts[cell]};
        while (run.end < output.end && state->values[cell].holder != BUFFER_OUTPUT) {
            run.end = state->cuts[++cell];
        }
        if (run.begin < run.end) {
            add_combine(state, (span_t){&run, &first, 1}, only_self, 1, BUFFER_OUTPUT);
        } else {
            cell++;
        }
    }
}

/* Numbers the messages to and from each peer, and lists the peers and the incoming edges. */
static bool index_edges(plan_t *plan)
{
    const int ranks = plan->ranks;
    struct {
        int sent, received, first_incoming;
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
            edge->sequence = outgoing ? with[edge->peer].sent++ : with[edge->peer].received++;
        }
    }
    plan->peers = allocate((size_t)plan->peer_count, sizeof *plan->peers);
    plan->incoming = allocate((size_t)plan->incoming_count, sizeof *plan->incoming);
    const bool allocated = plan->peers != NULL && plan->incoming != NULL;

    for (int rank = 0, peers = 0, incoming = 0; allocated && rank < ranks; rank++) {
        if (with[rank].sent + with[rank].received > 0) {
            plan->peers[peers++] = rank;
        }
        with[rank].first_incoming = incoming;
        incoming += with[rank].received;
    }
    for (int i = 0; allocated && i < plan->edge_count; i++) {
        const edge_t edge = plan->edges[i];
        if (edge.peer != PEER_SELF && plan->ops[edge.op].kind == OP_COMBINE) {
            plan->incoming[with[edge.peer].first_incoming + edge.sequence] = i;
        }
    }
    free(with);
    return allocated;
}

static void note_buffers(plan_t *plan, int pieces)
{
    for (int i = 0; i < pieces; i++) {
        const piece_t piece = plan->pieces[i];
        plan->uses[piece.from] = plan->uses[piece.to] = true;
        if (piece.to >= BUFFER_SCRATCH) {
            const range_t known = plan->scratch.end > 0 ? plan->scratch : piece.range;
            plan->scratch = (range_t){LESSER(known.begin, piece.range.begin),
                                      GREATER(known.end, piece.range.end)};
        }
    }
}

bool plan_lower(const plan_builder_t *builder, const contract_t *contract, plan_t *plan)
{
    lowering_t state = {.contract = contract, .rescue = NONE, .gate = NONE};
    bool ok = !builder->failed && cut_into_cells(&state, builder, plan);
    if (ok) {
        load_input(&state, builder);
        set_input_aside(&state, builder);
        for (int i = 0; i < builder->steps.count && !state.failed; i++) {
            add_step(&state, builder, builder->steps.items[i]);
        }
        store_output(&state);
    }
    plan->ops = state.ops.items;
    plan->op_count = state.ops.count;
    plan->pieces = state.pieces.items;
    plan->edges = state.edges.items;
    plan->edge_count = state.edges.count;
    note_buffers(plan, state.pieces.count);
    free(state.cuts);
    free(state.values);
    free(state.first_cells);

    ok = ok && !state.failed && hazards_apply(&state.hazards, plan);
    hazards_release(&state.hazards);
    return (ok && index_edges(plan)) || FAIL("out of host memory for a plan");
}
