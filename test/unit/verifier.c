#include "verifier.h"

#include "unit.h"

/*
 * A set of ranks' contributions, empty if undefined, and a hash of the order of their fold. A block
 * of an exchange has its destination in place of the hash.
 */
typedef struct {
    uint64_t ranks, order;
} symbol_t;

typedef struct {
    const plan_t *plan;
    range_t input, output;
    bool in_place;
    symbol_t *memory; /* see place_of */
    int *partner;     /* per edge, the peer's op */
} rank_state_t;

typedef struct {
    const world_t *world;
    position_t *cuts; /* atoms lie between them, so that no piece divides one */
    int atoms;
    rank_state_t ranks[VERIFIER_MOST_RANKS];
    bool has_wrong_mark; /* of a last fold */
    bool has_wrong_weight;
    const char *flaw;
} proof_t;

#define REQUIRE(proof, condition, text) \
    ((proof)->flaw = (proof)->flaw == NULL && !(condition) ? (text) : (proof)->flaw)

static void *zeroed(int count, size_t bytes)
{
    void *memory = calloc((size_t)count + 1, bytes);
    if (memory == NULL) {
        abort();
    }
    return memory;
}

world_t world_create(const topology_t *topology, const schedule_t *schedule,
                     collective_t collective, int root, int first_buffers)
{
    world_t world = {.collective = collective, .size = topology->size, .root = root};
    for (int rank = 0; rank < world.size; rank++) {
        buffers_t buffers = (buffers_t)((first_buffers + rank) % BUFFERS_COUNT);
        buffers = collective == BCAST                    ? BUFFERS_IN_PLACE
                  : collective == REDUCE && rank != root ? BUFFERS_SEPARATE
                                                         : buffers;
        const plan_request_t request = {collective, *schedule, rank, root, .buffers = buffers};
        world.buffers[rank] = buffers;
        world.plans[rank] = schedule_plan(topology, &request);
        assert_non_null(world.plans[rank]);
    }
    return world;
}

void world_destroy(world_t *world)
{
    for (int rank = 0; rank < world->size; rank++) {
        plan_destroy(world->plans[rank]);
    }
}

static int atom_at(const proof_t *proof, position_t position)
{
    return find_position(proof->cuts, proof->atoms + 1, position);
}

static bool within(range_t range, position_t position)
{
    return range.begin <= position && position < range.end;
}

static bool covers(range_t outer, range_t inner)
{
    return outer.begin <= inner.begin && inner.end <= outer.end;
}

static bool exchanges(const proof_t *proof)
{
    return collective_is_exchange(proof->world->collective);
}

/* Memory has a place per buffer and atom, except that an exchange's user has one per peer. */
static int place_of(const proof_t *proof, const rank_state_t *state, int buffer, int atom)
{
    if (buffer >= BUFFER_SCRATCH || !exchanges(proof)) {
        return buffer * proof->atoms + atom;
    }
    return (state->in_place ? BUFFER_OUTPUT : buffer) * proof->atoms +
           state->plan->block_owner[atom];
}

static void find_atoms(proof_t *proof)
{
    const world_t *world = proof->world;
    ARRAY(position_t) cuts = {0};
    for (int i = 0; i <= world->plans[0]->blocks; i++) {
        assert_true(ARRAY_PUSH(cuts, (position_t)i * world->plans[0]->block_length));
    }
    for (int rank = 0; rank < world->size; rank++) {
        const plan_t *plan = world->plans[rank];
        for (const op_t *op = plan->ops; op != NULL && op < plan->ops + plan->op_count; op++) {
            for (int i = 0; op->kind == OP_COMBINE && i < op->pieces.count; i++) {
                assert_true(ARRAY_PUSH(cuts, plan->pieces[op->pieces.first + i].range.begin));
                assert_true(ARRAY_PUSH(cuts, plan->pieces[op->pieces.first + i].range.end));
            }
        }
    }
    if (cuts.items == NULL) {
        abort();
    }
    proof->cuts = cuts.items;
    proof->atoms = sort_positions(cuts.items, cuts.count) - 1;
}

/* What MPI says that a rank gives and gets. */
static void fill_vector(proof_t *proof, int rank)
{
    const world_t *world = proof->world;
    rank_state_t *state = &proof->ranks[rank];
    const plan_t *plan = state->plan;
    const range_t none = {0, 0};
    const range_t all = {0, (position_t)plan->blocks * plan->block_length};
    const range_t root_only = rank == world->root ? all : none;
    range_t own = none;
    for (int i = 0; i < plan->blocks; i++) {
        REQUIRE(proof, plan->block_owner[i] == world->plans[0]->block_owner[i],
                "ranks disagree on the order of the blocks");
        own = plan->block_owner[i] == rank ? part(all, i, plan->blocks) : own;
    }
    REQUIRE(proof, !collective_has_blocks(world->collective) || own.end > 0, "a rank has no block");
    const range_t ranges[COLLECTIVE_COUNT][2] = {
        [ALLGATHER] = {own, all},
        [ALLREDUCE] = {all, all},
        [BCAST] = {root_only, all},
        [EXSCAN] = {all, rank > 0 ? all : none},
        [SCAN] = {all, all},
        [GATHER] = {own, root_only},
        [REDUCE] = {all, root_only},
        [REDUCE_SCATTER] = {all, own},
        [SCATTER] = {root_only, state->in_place && rank == world->root ? none : own},
    };
    state->input = ranges[world->collective][BUFFER_INPUT];
    state->output = ranges[world->collective][BUFFER_OUTPUT];
    for (int atom = 0; atom < proof->atoms; atom++) {
        const bool aliased = state->in_place && within(state->output, proof->cuts[atom]);
        if (within(state->input, proof->cuts[atom])) {
            state->memory[place_of(proof, state, aliased ? BUFFER_OUTPUT : BUFFER_INPUT, atom)] =
                (symbol_t){1ULL << rank, (uint64_t)rank + 1};
        }
    }
}

static void fill_blocks(proof_t *proof, int rank)
{
    const int size = proof->world->size;
    rank_state_t *state = &proof->ranks[rank];
    state->input = (range_t){0, proof->cuts[size]};
    state->output = (range_t){proof->cuts[size - 1], proof->cuts[2 * size - 1]};
    const int buffer = state->in_place ? BUFFER_OUTPUT : BUFFER_INPUT;
    for (int destination = 0; destination < size; destination++) {
        state->memory[buffer * proof->atoms + destination] =
            (symbol_t){1ULL << rank, (uint64_t)destination};
    }
}

static void set_up_rank(proof_t *proof, int rank)
{
    const plan_t *plan = proof->world->plans[rank];
    rank_state_t *state = &proof->ranks[rank];
    *state = (rank_state_t){.plan = plan,
                            .in_place = proof->world->buffers[rank] == BUFFERS_IN_PLACE,
                            .memory = zeroed(BUFFER_COUNT * proof->atoms, sizeof(symbol_t))};
    (exchanges(proof) ? fill_blocks : fill_vector)(proof, rank);
    state->partner = zeroed(plan->edge_count, sizeof *state->partner);
    memset(state->partner, -1, (size_t)plan->edge_count * sizeof *state->partner);
}

/* The atoms of an op's span, in the order in which they travel. */
typedef struct {
    const proof_t *proof;
    const piece_t *piece, *end;
    int atom;
} walk_t;

static walk_t walk(const proof_t *proof, const plan_t *plan, int op)
{
    const piece_t *first = &plan->pieces[plan->ops[op].pieces.first];
    return (walk_t){proof, first, first + plan->ops[op].pieces.count,
                    atom_at(proof, first->range.begin)};
}

static bool walking(const walk_t *walk)
{
    return walk->piece != walk->end;
}

static void advance(walk_t *walk)
{
    if (walk->proof->cuts[++walk->atom] == walk->piece->range.end && ++walk->piece < walk->end) {
        walk->atom = atom_at(walk->proof, walk->piece->range.begin);
    }
}

static void pair_offer(proof_t *proof, int rank, int edge_index)
{
    rank_state_t *sender = &proof->ranks[rank];
    const edge_t edge = sender->plan->edges[edge_index];
    rank_state_t *reader = &proof->ranks[edge.peer];
    const int incoming = plan_find_incoming(reader->plan, rank, edge.serial);
    REQUIRE(proof, incoming >= 0 && reader->partner[incoming] < 0, "an offer has no reader");
    if (proof->flaw != NULL) {
        return;
    }
    reader->partner[incoming] = edge.op;
    sender->partner[edge_index] = reader->plan->edges[incoming].op;
    REQUIRE(proof,
            reader->plan->ops[sender->partner[edge_index]].step ==
                sender->plan->ops[edge.op].step + 1,
            "a span is not read in the step after its offer");

    walk_t sent = walk(proof, sender->plan, edge.op);
    walk_t read = walk(proof, reader->plan, sender->partner[edge_index]);
    while (walking(&sent) && walking(&read) && (exchanges(proof) || sent.atom == read.atom)) {
        advance(&sent);
        advance(&read);
    }
    REQUIRE(proof, !walking(&sent) && !walking(&read), "an offer and its reader differ in span");
}

static void pair_edges(proof_t *proof)
{
    for (int pass = 0; pass < 2; pass++) {
        for (int rank = 0; rank < proof->world->size; rank++) {
            const plan_t *plan = proof->ranks[rank].plan;
            for (int i = 0; i < plan->edge_count; i++) {
                if (pass == 0 && plan->ops[plan->edges[i].op].kind == OP_OFFER) {
                    pair_offer(proof, rank, i);
                }
                REQUIRE(proof,
                        pass == 0 || plan->edges[i].peer == PEER_SELF ||
                            proof->ranks[rank].partner[i] >= 0,
                        "a combine waits for an offer that nobody makes");
            }
        }
    }
}

static bool reads_local(const plan_t *plan, const op_t *op)
{
    bool local = false;
    for (int i = 0; i < op->edges.count; i++) {
        local |= plan->edges[op->edges.first + i].peer == PEER_SELF;
    }
    return local;
}

/* Whether a combine writes its destination, which it does not if it only copies it onto itself. */
static bool writes(const plan_t *plan, const op_t *op, const piece_t *piece)
{
    return op->kind == OP_COMBINE &&
           !(op->edges.count == 1 && reads_local(plan, op) && piece->from == piece->to);
}

static int64_t moment_of(int step, int wave)
{
    return (int64_t)step << 16 | wave;
}

/* The executor finds ops only through these lists. */
static void check_lists(proof_t *proof, const plan_t *plan)
{
    int *listed = zeroed(plan->op_count, sizeof *listed);
    for (int step = 0; step < plan->steps.count; step++) {
        for (int i = plan->step_starts[step]; i < plan->step_starts[step + 1]; i++) {
            const int index = plan->by_step[i];
            const op_t *op = &plan->ops[index];
            listed[index] += op->kind == OP_COMBINE && op->step == plan->steps.first + step &&
                             op->wave < plan->waves;
            FOR_EACH_OFFER (offer, plan, index) {
                const op_t *carried = &plan->ops[offer];
                listed[offer] += carried->kind == OP_OFFER && carried->carrier == index &&
                                 carried->step == op->step && carried->wave == op->wave;
            }
        }
    }
    for (int i = 0; i < plan->op_count; i++) {
        REQUIRE(proof, listed[i] == 1, "an op does not run exactly once, with its carrier");
    }
    free(listed);
}

/* The moments of a place's last write, and of the end of its last read. */
typedef struct {
    int64_t written, read;
} access_t;

/*
 * The ops of one wave run at once. An offer may still be read while the next step runs, and a
 * peer's data may land in a result's place as soon as its wave begins.
 */
static void check_order(proof_t *proof, const rank_state_t *state)
{
    const plan_t *plan = state->plan;
    access_t *accesses = zeroed(BUFFER_COUNT * proof->atoms, sizeof *accesses);
    memset(accesses, -1, (size_t)BUFFER_COUNT * (size_t)proof->atoms * sizeof *accesses);
    int first_scratch_step = INT_MAX;
    int last_scratch_step = -1;
    for (int i = 0; i < plan->op_count; i++) {
        const op_t *op = &plan->ops[i];
        const int64_t moment = moment_of(op->step, op->wave);
        for (walk_t at = walk(proof, plan, i); walking(&at); advance(&at)) {
            access_t *source = &accesses[place_of(proof, state, at.piece->from, at.atom)];
            access_t *result = &accesses[place_of(proof, state, at.piece->to, at.atom)];
            if (op->kind == OP_OFFER) {
                REQUIRE(proof, result->written <= moment, "two ops race on the same memory");
                result->read = MAX(result->read, moment_of(op->step + 2, 0) - 1);
            } else if (reads_local(plan, op)) {
                REQUIRE(proof, source->written < moment, "two ops race on the same memory");
            }
            if (writes(plan, op, at.piece)) {
                REQUIRE(proof, result->written < moment && result->read < moment,
                        "two ops race on the same memory");
                result->written = moment;
            }
            if (op->kind == OP_COMBINE && reads_local(plan, op)) {
                source->read = MAX(source->read, moment);
            }
            if (at.piece->to >= BUFFER_SCRATCH ||
                (op->kind == OP_COMBINE && at.piece->from >= BUFFER_SCRATCH)) {
                first_scratch_step = MIN(first_scratch_step, op->step);
                last_scratch_step = MAX(last_scratch_step, op->step + (op->kind == OP_OFFER));
            }
        }
    }
    REQUIRE(proof,
            last_scratch_step < 0 || last_scratch_step - first_scratch_step < plan->scratch_steps,
            "a later tile would get scratch that is still in use");
    free(accesses);
}

static void check_buffers(proof_t *proof, int rank)
{
    const rank_state_t *state = &proof->ranks[rank];
    const plan_t *plan = state->plan;
    const buffers_t buffers = proof->world->buffers[rank];
    const int inaccessible = buffers == BUFFERS_INACCESSIBLE_INPUT    ? BUFFER_INPUT
                             : buffers == BUFFERS_INACCESSIBLE_OUTPUT ? BUFFER_OUTPUT
                                                                      : -1;
    for (int i = 0; i < plan->op_count; i++) {
        const op_t *op = &plan->ops[i];
        const bool plain_copy =
            op->kind == OP_COMBINE && op->edges.count == 1 && reads_local(plan, op);
        for (int p = 0; p < op->pieces.count; p++) {
            const piece_t *piece = &plan->pieces[op->pieces.first + p];
            REQUIRE(proof, plain_copy || (piece->from != inaccessible && piece->to != inaccessible),
                    "an inaccessible buffer is used by more than a plain copy");
            const bool is_source = proof->world->collective == BCAST && rank == proof->world->root;
            const bool is_input =
                piece->to == BUFFER_INPUT || (piece->to == BUFFER_OUTPUT && is_source);
            REQUIRE(proof, !writes(plan, op, piece) || !is_input, "an input is overwritten");
            const range_t extents[] = {state->input, state->output, plan->scratch, plan->scratch};
            REQUIRE(proof,
                    covers(extents[piece->to], piece->range) &&
                        (piece->from != BUFFER_INPUT || covers(state->input, piece->range)),
                    "a buffer is used beyond its end");
        }
    }
}

static uint64_t first_ranks(int count)
{
    return count == 0 ? 0 : UINT64_MAX >> (64 - count);
}

static int weight_at(const op_t *op, const edge_t *edges, int source, position_t position)
{
    const bool is_remainder =
        source == op->edges.count - 1 && within(op->remainder.range, position);
    return is_remainder ? op->remainder.weight : edges[source].weight;
}

static void combine(proof_t *proof, rank_state_t *state, int index)
{
    const op_t *op = &state->plan->ops[index];
    const edge_t *edges = &state->plan->edges[op->edges.first];
    const int *offers = &state->partner[op->edges.first];
    walk_t remote[PLAN_MAX_SOURCES];
    for (int i = 0; i < op->edges.count; i++) {
        remote[i] = edges[i].peer == PEER_SELF
                        ? walk(proof, state->plan, index)
                        : walk(proof, proof->ranks[edges[i].peer].plan, offers[i]);
    }
    for (walk_t at = walk(proof, state->plan, index); walking(&at); advance(&at)) {
        symbol_t result = {0};
        for (int i = 0; i < op->edges.count; i++) {
            symbol_t operand = state->memory[place_of(proof, state, at.piece->from, at.atom)];
            if (edges[i].peer != PEER_SELF && walking(&remote[i])) {
                const rank_state_t *peer = &proof->ranks[edges[i].peer];
                operand = peer->memory[place_of(proof, peer, remote[i].piece->to, remote[i].atom)];
                advance(&remote[i]);
            }
            REQUIRE(proof, operand.ranks != 0, "memory is read before it is written");
            REQUIRE(proof, (result.ranks & operand.ranks) == 0, "a contribution counts twice");
            proof->has_wrong_weight |=
                op->edges.count > 1 && weight_at(op, edges, i, proof->cuts[at.atom]) !=
                                           __builtin_popcountll(operand.ranks);
            result.ranks |= operand.ranks;
            result.order = i == 0 ? operand.order
                                  : (result.order * 0x9e3779b97f4a7c15U + operand.order) * 31 + 7;
        }
        const bool is_complete =
            op->edges.count > 1 && result.ranks == first_ranks(proof->world->size);
        proof->has_wrong_mark |= op->is_last_fold != is_complete;
        state->memory[place_of(proof, state, at.piece->to, at.atom)] = result;
    }
}

/* All ranks take a step together. An offered span is intact throughout the next, as was checked. */
static void run(proof_t *proof)
{
    int end = 0;
    for (int rank = 0; rank < proof->world->size; rank++) {
        const slice_t steps = proof->ranks[rank].plan->steps;
        end = MAX(end, steps.first + steps.count);
    }
    for (int step = 0; step < end; step++) {
        for (int rank = 0; rank < proof->world->size; rank++) {
            const plan_t *plan = proof->ranks[rank].plan;
            const int own = step - plan->steps.first;
            if (own < 0 || own >= plan->steps.count) {
                continue;
            }
            for (int i = plan->step_starts[own]; i < plan->step_starts[own + 1]; i++) {
                combine(proof, &proof->ranks[rank], plan->by_step[i]);
            }
        }
    }
}

static void check_deliveries(proof_t *proof)
{
    for (int rank = 0; rank < proof->world->size; rank++) {
        for (int source = 0; source < proof->world->size; source++) {
            const symbol_t block = proof->ranks[rank].memory[BUFFER_OUTPUT * proof->atoms + source];
            REQUIRE(proof, block.ranks == 1ULL << source && block.order == (uint64_t)rank,
                    "a block is missing, or in another's place");
        }
    }
}

static void check_prefixes(proof_t *proof)
{
    const world_t *world = proof->world;
    for (int rank = world->collective == EXSCAN; rank < world->size; rank++) {
        for (int atom = 0; atom < proof->atoms; atom++) {
            REQUIRE(proof,
                    proof->ranks[rank].memory[BUFFER_OUTPUT * proof->atoms + atom].ranks ==
                        first_ranks(rank + (world->collective == SCAN)),
                    "a prefix lacks a contribution, or has a wrong one");
        }
    }
}

static void check_results(proof_t *proof)
{
    const world_t *world = proof->world;
    const plan_t *plan = world->plans[0];
    for (int atom = 0; atom < proof->atoms; atom++) {
        const int owner = world->collective == BCAST || world->collective == SCATTER
                              ? world->root
                              : plan->block_owner[proof->cuts[atom] / plan->block_length];
        const uint64_t expected =
            collective_reduces(world->collective) ? first_ranks(world->size) : 1ULL << owner;
        const symbol_t *first = NULL;
        for (int rank = 0; rank < world->size; rank++) {
            const symbol_t *result =
                &proof->ranks[rank].memory[BUFFER_OUTPUT * proof->atoms + atom];
            if (within(proof->ranks[rank].output, proof->cuts[atom])) {
                first = first == NULL ? result : first;
                REQUIRE(proof, result->ranks == expected,
                        "a result lacks a contribution, or has a wrong one");
                REQUIRE(proof, result->order == first->order, "ranks fold in different orders");
            }
        }
    }
}

const char *world_flaw(const world_t *world)
{
    proof_t proof = {.world = world};
    find_atoms(&proof);
    REQUIRE(&proof, !exchanges(&proof) || proof.atoms == world->plans[0]->blocks,
            "an exchange divides a block");
    for (int rank = 0; rank < world->size && proof.flaw == NULL; rank++) {
        set_up_rank(&proof, rank);
        check_buffers(&proof, rank);
        check_lists(&proof, proof.ranks[rank].plan);
        check_order(&proof, &proof.ranks[rank]);
    }
    if (proof.flaw == NULL) {
        pair_edges(&proof);
    }
    if (proof.flaw == NULL) {
        run(&proof);
        if (collective_is_scan(world->collective)) {
            check_prefixes(&proof);
        } else {
            (exchanges(&proof) ? check_deliveries : check_results)(&proof);
            REQUIRE(&proof, !proof.has_wrong_mark, "an average would not be divided exactly once");
        }
        REQUIRE(&proof, !proof.has_wrong_weight, "an operand's weight is not its number of ranks");
    }
    for (int rank = 0; rank < world->size; rank++) {
        free(proof.ranks[rank].memory);
        free(proof.ranks[rank].partner);
    }
    free(proof.cuts);
    return proof.flaw;
}
