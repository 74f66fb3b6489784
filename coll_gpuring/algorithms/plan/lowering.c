#include "algorithms/plan/lowering.h"

#include <assert.h>

#include "algorithms/plan/hazards.h"
#include "support/error.h"

/* The latest value of one cell. */
typedef struct {
    int carrier; /* the combine that last covered it, or NO_OP */
    int fold;    /* the reduction of this rank's that computed it, or NO_OP */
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
    int first_step;       /* of the rank's messages, and so of its plain copies too */
    int after_host_steps; /* before this step, results stay in scratch, which the CPU can reach; or
                             0 */
    moment_t output_free; /* once an input that the output overwrites has been copied */
} lowering_t;

/* As a combine's target: wherever each cell is now. */
#define BUFFER_UNMOVED BUFFER_COUNT

static const party_t only_self[] = {{.rank = PEER_SELF}};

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
    *cuts++ = contract->input.begin;
    *cuts++ = contract->input.end;
    *cuts++ = contract->output.begin;
    *cuts++ = contract->output.end;
    ARRAY_FOR_EACH (range, builder->ranges) {
        *cuts++ = range->begin;
        *cuts++ = range->end;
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
        state->values[cell] =
            (value_t){NO_OP, NO_OP, in_output ? BUFFER_OUTPUT : BUFFER_INPUT, false};
    }
    return state->first_cells != NULL && state->values != NULL;
}

/* Returns the new op's index. */
static int begin_op(lowering_t *state, op_kind_t kind, const party_t *peers, int count,
                    moment_t moment)
{
    const int index = state->ops.count;
    const op_t op = {.kind = kind,
                     .pieces = {state->pieces.count, 0},
                     .edges = {state->edges.count, count},
                     .step = moment / WAVES_PER_STEP,
                     .wave = moment % WAVES_PER_STEP,
                     .carrier = NO_OP,
                     .next_offer = NO_OP};
    state->failed |= !ARRAY_PUSH(state->ops, op);
    for (int i = 0; i < count; i++) {
        const edge_t edge = {.peer = peers[i].rank, .op = index, .weight = peers[i].weight};
        state->failed |= !ARRAY_PUSH(state->edges, edge);
    }
    return index;
}

static moment_t moment_of_op(const lowering_t *state, int index)
{
    return moment_of_step(state->ops.items[index].step) + state->ops.items[index].wave;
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

static moment_t earliest_moment(const lowering_t *state, span_t span, bool reads_local,
                                buffer_t target, int step)
{
    moment_t moment = moment_of_step(step);
    if (target == BUFFER_OUTPUT) {
        moment = MAX(moment, state->output_free);
    }
    FOR_EACH_CELL (cell, state, span) {
        if (reads_local) {
            const buffer_t holder = state->values[cell].holder;
            const moment_t readable = hazards_of(&state->hazards, holder, cell).readable;
            moment = MAX(moment, readable);
        }
        if (target != BUFFER_UNMOVED) {
            const moment_t writable = hazards_of(&state->hazards, target, cell).writable;
            moment = MAX(moment, writable);
        }
    }
    return moment;
}

/* The new combine runs no earlier than `step`. */
static int add_combine(lowering_t *state, span_t span, const party_t *peers, int count,
                       buffer_t target, int step)
{
    const bool reads_local = count > 1 || peers[0].rank == PEER_SELF;
    const moment_t moment = earliest_moment(state, span, reads_local, target, step);
    const int index = begin_op(state, OP_COMBINE, peers, count, moment);
    if (state->failed) {
        return NO_OP;
    }
    FOR_EACH_CELL (cell, state, span) {
        value_t *value = &state->values[cell];
        const uint8_t to = target == BUFFER_UNMOVED ? value->holder : (uint8_t)target;
        const uint8_t from = reads_local ? value->holder : to;
        add_piece(state, &state->ops.items[index], (piece_t){cell_range(state, cell), from, to});
        if (reads_local) {
            hazards_note_read(&state->hazards, from, cell, moment + 1);
        }
        if (target != BUFFER_UNMOVED) {
            hazards_note_write(&state->hazards, to, cell, moment);
            *value = (value_t){.fold = reads_local ? value->fold : NO_OP, .holder = to};
        }
        value->carrier = index;
        value->fold = count > 1 ? index : value->fold;
    }
    return index;
}

static int add_copy(lowering_t *state, span_t span, buffer_t target)
{
    return add_combine(state, span, only_self, 1, target, state->first_step);
}

/* The combine whose result is exactly the span's present value, in the same order; or NO_OP. */
static int find_carrier(const lowering_t *state, span_t span)
{
    const int carrier = state->values[span.first_cells[0]].carrier;
    if (carrier == NO_OP) {
        return NO_OP;
    }
    const slice_t pieces = state->ops.items[carrier].pieces;
    const piece_t *piece = &state->pieces.items[pieces.first];
    const piece_t *end = piece + pieces.count;
    position_t next = piece->range.begin;
    FOR_EACH_CELL (cell, state, span) {
        if (state->values[cell].carrier != carrier || piece == end || state->cuts[cell] != next) {
            return NO_OP;
        }
        next = state->cuts[cell + 1];
        if (next == piece->range.end && ++piece < end) {
            next = piece->range.begin;
        }
    }
    return piece == end ? carrier : NO_OP;
}

static void add_offer(lowering_t *state, span_t span, int peer, int step)
{
    int carrier = find_carrier(state, span);
    if (carrier == NO_OP || state->ops.items[carrier].step != step) {
        carrier = add_combine(state, span, only_self, 1, BUFFER_UNMOVED, step);
    }
    if (state->failed) {
        return;
    }
    const int index =
        begin_op(state, OP_OFFER, &(party_t){.rank = peer}, 1, moment_of_op(state, carrier));
    if (state->failed) {
        return;
    }
    op_t *ops = state->ops.items;
    ops[index].carrier = carrier;
    ops[index].pieces = ops[carrier].pieces;
    int last = carrier;
    while (ops[last].next_offer != NO_OP) {
        last = ops[last].next_offer;
    }
    ops[last].next_offer = index;
    FOR_EACH_CELL (cell, state, span) {
        value_t *value = &state->values[cell];
        hazards_note_read(&state->hazards, value->holder, cell, moment_of_step(step + 2));
        value->offered = true;
    }
}

/*
 * Results go to the output if the whole span belongs there. A reduction must not overwrite a value
 * that it has offered, or two ranks that exchange a span would each wait for the other to read it.
 * Nor must a receive, while the value may still be read.
 */
static buffer_t choose_target(const lowering_t *state, span_t span, bool reducing, int step)
{
    bool ruled_out[BUFFER_COUNT] = {false};
    ruled_out[BUFFER_OUTPUT] =
        state->contract->buffers == BUFFERS_INACCESSIBLE_OUTPUT || step < state->after_host_steps;
    FOR_EACH_CELL (cell, state, span) {
        ruled_out[BUFFER_OUTPUT] |= !contains(state->contract->output, cell_range(state, cell));
        const value_t value = state->values[cell];
        const bool is_being_read =
            hazards_of(&state->hazards, value.holder, cell).writable >= moment_of_step(step + 1);
        ruled_out[value.holder] |= value.offered && (reducing || is_being_read);
    }
    if (!ruled_out[BUFFER_OUTPUT]) {
        return BUFFER_OUTPUT;
    }
    if (!ruled_out[BUFFER_SCRATCH]) {
        return BUFFER_SCRATCH;
    }
    return BUFFER_SPARE;
}

static int peer_of(const plan_builder_t *builder, step_t step)
{
    return builder->peers.items[step.peers.first].rank;
}

/* Nothing goes to a rank that has the whole result already. */
static bool is_needed(const lowering_t *state, const plan_builder_t *builder, step_t step)
{
    const int reader = step.kind == STEP_OFFER ? peer_of(builder, step) : builder->rank;
    return step.ranges.count > 0 && reader != state->contract->source;
}

/* A round's messages leave at the end of the step of that number, and are read in the next. */
static int step_number(step_t step)
{
    return step.kind == STEP_OFFER ? step.round : step.round + 1;
}

static int find_first_step(const lowering_t *state, const plan_builder_t *builder)
{
    int first = INT_MAX;
    for (int i = 0; i < builder->steps.count; i++) {
        if (is_needed(state, builder, builder->steps.items[i])) {
            first = MIN(first, step_number(builder->steps.items[i]));
        }
    }
    return first == INT_MAX ? 0 : first;
}

static bool has_peer_in_node(const topology_t *topology, const plan_builder_t *builder, step_t step)
{
    for (int i = 0; i < step.peers.count; i++) {
        const int peer = builder->peers.items[step.peers.first + i].rank;
        if (peer != PEER_SELF && topology_joins(topology, &topology->nodes, peer, builder->rank)) {
            return true;
        }
    }
    return false;
}

/* Whether the rank's step of that number has no message in the node, and others wait for it. */
static bool is_host_step(const lowering_t *state, const plan_builder_t *builder, int number)
{
    bool is_awaited = false;
    ARRAY_FOR_EACH (step, builder->steps) {
        if (!is_needed(state, builder, *step) || step_number(*step) < number) {
            continue;
        }
        if (step_number(*step) == number &&
            has_peer_in_node(state->contract->host_network, builder, *step)) {
            return false;
        }
        is_awaited |= step_number(*step) > number || step->kind == STEP_OFFER;
    }
    return is_awaited;
}

/* It searches from the end, where the answer lies within a level's rounds. */
static int find_end_of_host_steps(const lowering_t *state, const plan_builder_t *builder)
{
    for (int i = builder->steps.count - 1; i >= 0; i--) {
        const step_t step = builder->steps.items[i];
        if (is_needed(state, builder, step) &&
            !has_peer_in_node(state->contract->host_network, builder, step) &&
            is_host_step(state, builder, step_number(step))) {
            return step_number(step) + 1;
        }
    }
    return 0;
}

/* The span holds finished results. */
static void mark_last_folds(lowering_t *state, span_t span)
{
    FOR_EACH_CELL (cell, state, span) {
        const int fold = state->values[cell].fold;
        if (fold != NO_OP) {
            assert(fold < state->ops.count && state->ops.items != NULL);
            state->ops.items[fold].is_last_fold = true;
        }
    }
}

static void add_message(lowering_t *state, const plan_builder_t *builder, step_t step)
{
    const span_t span = {&builder->ranges.items[step.ranges.first],
                         &state->first_cells[step.ranges.first], step.ranges.count};
    if (step.kind == STEP_OFFER) {
        add_offer(state, span, peer_of(builder, step), step_number(step));
    } else {
        const buffer_t target =
            choose_target(state, span, step.kind == STEP_REDUCE, step_number(step));
        const int combine = add_combine(state, span, &builder->peers.items[step.peers.first],
                                        step.peers.count, target, step_number(step));
        if (combine != NO_OP) {
            state->ops.items[combine].remainder = step.remainder;
        }
    }
    if (step.kind == STEP_OFFER && step.is_result) {
        mark_last_folds(state, span);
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

/* No fold in the node brings the input to scratch if the rank is alone there, or a bcast's root. */
static bool host_needs_input(const lowering_t *state, const plan_builder_t *builder)
{
    if (state->after_host_steps == 0 ||
        state->contract->input.begin == state->contract->input.end) {
        return false;
    }
    const topology_t *topology = state->contract->host_network;
    return builder->rank == state->contract->source ||
           tier_size(&topology->nodes, topology_node_of(topology, builder->rank)) == 1;
}

/* Copies an input that is out of reach, joins other blocks, or would be overwritten. */
static void load_input(lowering_t *state, const plan_builder_t *builder)
{
    const contract_t *contract = state->contract;
    const range_t input = {contract->input.begin, contract->overwrites_input
                                                      ? contract->output.begin
                                                      : contract->input.end};
    const bool inaccessible = contract->buffers == BUFFERS_INACCESSIBLE_INPUT;
    const bool needed = contract->buffers == BUFFERS_IN_PLACE
                            ? contract->overwrites_input
                            : inaccessible || input_joins_others(contract, builder);
    if (input.begin == input.end || !(needed || host_needs_input(state, builder))) {
        return;
    }
    const int first = first_cell(state, input);
    const span_t span = {&input, &first, 1};
    const int copy = add_copy(state, span, choose_target(state, span, false, state->first_step));
    if (contract->overwrites_input && !state->failed) {
        state->output_free = moment_of_op(state, copy) + 1;
    }
    if (inaccessible) {
        FOR_EACH_CELL (cell, state, span) {
            state->values[cell].carrier = NO_OP;
        }
    }
}

static bool is_on_whole(const plan_builder_t *builder, step_t step, range_t whole)
{
    return step.ranges.count == 1 && contains(builder->ranges.items[step.ranges.first], whole);
}

/*
 * A vector that is offered whole and then reduced in place must be copied, before or after. Before
 * is better: the result then does not wait until the peers have fetched the vector.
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
        add_copy(state, (span_t){&input, &first, 1}, BUFFER_SCRATCH);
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
            add_combine(state, (span_t){&run, &first, 1}, only_self, 1, BUFFER_OUTPUT,
                        MAX(state->first_step, state->after_host_steps));
        } else {
            cell++;
        }
    }
    const int first = first_cell(state, output);
    mark_last_folds(state, (span_t){&output, &first, 1});
}

static void note_buffers(plan_t *plan)
{
    int first_step = INT_MAX; /* that use scratch */
    int end_step = 0;
    for (int i = 0; i < plan->op_count; i++) {
        const op_t *op = &plan->ops[i];
        for (int p = 0; op->kind == OP_COMBINE && p < op->pieces.count; p++) {
            const piece_t piece = plan->pieces[op->pieces.first + p];
            plan->uses[piece.from] = plan->uses[piece.to] = true;
            if (piece.from < BUFFER_SCRATCH && piece.to < BUFFER_SCRATCH) {
                continue;
            }
            const range_t known = plan->scratch.end > 0 ? plan->scratch : piece.range;
            plan->scratch =
                (range_t){MIN(known.begin, piece.range.begin), MAX(known.end, piece.range.end)};
            first_step = MIN(first_step, op->step);
            end_step = MAX(end_step, op->step + (op->next_offer != NO_OP ? 2 : 1));
            plan->scratch_steps = end_step - first_step;
        }
    }
}

bool plan_lower(const plan_builder_t *builder, const contract_t *contract, plan_t *plan)
{
    lowering_t state = {.contract = contract};
    bool ok = !builder->failed && cut_into_cells(&state, builder, plan);
    if (ok) {
        state.first_step = find_first_step(&state, builder);
        if (contract->host_network != NULL) {
            state.after_host_steps = find_end_of_host_steps(&state, builder);
        }
        if (host_needs_input(&state, builder)) {
            state.first_step = 0; /* so that its launch lies on nobody's path */
        }
        load_input(&state, builder);
        set_input_aside(&state, builder);
        for (int i = 0; i < builder->steps.count && !state.failed; i++) {
            if (is_needed(&state, builder, builder->steps.items[i])) {
                add_message(&state, builder, builder->steps.items[i]);
            }
        }
        if (builder->rank != contract->source || contract->buffers != BUFFERS_IN_PLACE) {
            store_output(&state);
        }
    }
    plan->ops = state.ops.items;
    plan->op_count = state.ops.count;
    plan->pieces = state.pieces.items;
    plan->edges = state.edges.items;
    plan->edge_count = state.edges.count;
    free(state.cuts);
    free(state.values);
    free(state.first_cells);

    hazards_release(&state.hazards);

    if (!ok || state.failed || state.hazards.failed || !plan_index(plan)) {
        return FAIL("out of host memory for a plan");
    }
    note_buffers(plan);
    return true;
}
