/*
 * Decides where a tile's data lies in transit. UCX uses a span in place if it can. Otherwise the
 * span's combine also writes a packed copy: in the pool, where peers that map it can read, or on
 * the bounced path in pinned memory, which kernels reach directly. Operands of reductions that must
 * be fetched land in scratch of the same kind.
 */
#include "engine/tile.h"

#include "support/array.h"
#include "support/fault.h"

enum {
    VECTOR_BYTES = 16
};

static size_t block_offset(const tile_t *tile, buffer_t buffer, int rank)
{
    const user_buffer_t *user = &tile->job->buffers[buffer];
    const ptrdiff_t origin = user->address - tile->base[buffer];
    return user->own_block_only          ? (size_t)origin
           : user->displacements != NULL ? (size_t)(origin + user->displacements[rank])
                                         : tiling_offset_in(&tile->job->tiling, buffer, rank);
}

static size_t offset_in(const tile_t *tile, buffer_t buffer, const extent_t *extent)
{
    if (buffer >= BUFFER_SCRATCH) {
        return tile->block_offsets[extent->block] + extent->offset;
    }
    const job_t *job = tile->job;
    return block_offset(tile, buffer, job->plan->block_owner[extent->block]) +
           tile->index * job->tiling.slice_bytes + extent->offset;
}

static bool continues(const run_t *run, const piece_t *piece, size_t from_offset, size_t to_offset)
{
    return piece->from == run->from && piece->to == run->to &&
           from_offset == run->from_offset + run->bytes && to_offset == run->to_offset + run->bytes;
}

bool for_each_run(tile_t *tile, op_state_t *state, run_visitor_fn *visit)
{
    const job_t *job = tile->job;
    const slice_t pieces = op_of(tile, state)->pieces;
    run_t run = {0};
    size_t done = 0;
    for (int i = 0; i < pieces.count; i++) {
        const piece_t *piece = &job->plan->pieces[pieces.first + i];
        for (range_t rest = piece->range; rest.begin < rest.end;) {
            const extent_t extent = tiling_take(&job->tiling, job->plan, tile->index, &rest);
            if (extent.bytes == 0) {
                continue;
            }
            const size_t from_offset = offset_in(tile, piece->from, &extent);
            const size_t to_offset = offset_in(tile, piece->to, &extent);
            if (continues(&run, piece, from_offset, to_offset)) {
                run.bytes += extent.bytes;
                continue;
            }
            if (run.bytes > 0 && !visit(tile, state, &run, done)) {
                return false;
            }
            done += run.bytes;
            run = (run_t){piece->from, piece->to, from_offset, to_offset, extent.bytes};
        }
    }
    return run.bytes == 0 || visit(tile, state, &run, done);
}

static bool copies_constant_input(const job_t *job, const op_t *op, const run_t *run)
{
    const user_buffer_t *input = &job->buffers[BUFFER_INPUT];
    return run->from == BUFFER_INPUT && !job->in_place && input->exportable && !input->foreign &&
           op->edges.count == 1 && job->plan->edges[op->edges.first].peer == PEER_SELF;
}

static bool measure_run(tile_t *tile, op_state_t *state, const run_t *run, size_t done)
{
    if (done == 0) {
        state->in_one_run = run->to >= BUFFER_SCRATCH || tile->job->buffers[run->to].exportable;
        state->first_run = *run;
    }
    const bool is_original = done == 0 && copies_constant_input(tile->job, op_of(tile, state), run);
    state->original = is_original ? tile->base[run->from] + run->from_offset : NULL;
    state->in_one_run &=
        run->to == state->first_run.to && run->to_offset == state->first_run.to_offset + done;
    state->bytes = done + run->bytes;
    return true;
}

static void measure(tile_t *tile, op_state_t *state)
{
    const op_t *op = op_of(tile, state);
    state->bytes = op->kind == OP_OFFER ? tile->ops[op->carrier].bytes : 0;
    state->waiting = op->predecessors;
    state->missing = 0;
    state->on_stream = false;
    if (op->kind == OP_COMBINE) {
        for_each_run(tile, state, measure_run);
    }
}

/* Hands out the leases' memory. A first pass without leases only counts it. */
typedef struct {
    tile_t *tile;
    size_t used[MEMORY_KINDS];
    size_t phase; /* scratch is aligned like the user's buffer, which lets kernels use vectors */
} carver_t;

static char *carve(carver_t *carver, memory_kind_t kind, size_t bytes)
{
    static char not_yet_leased;
    const size_t offset = round_up(carver->used[kind], TILING_GRAIN) + carver->phase;
    carver->used[kind] = offset + bytes;
    char *memory = carver->tile->leases[kind].memory;
    return memory != NULL ? memory + offset : &not_yet_leased;
}

/* On the host, a reduction's one remote operand can skip scratch if the result's place is free. */
static bool may_land_in_result(const tile_t *tile, const op_t *op)
{
    const job_t *job = tile->job;
    const edge_t *edges = &job->plan->edges[op->edges.first];
    const piece_t *piece = &job->plan->pieces[op->pieces.first];
    return job->gpu == NULL && !job->in_place && op->predecessors == 0 && op->edges.count == 2 &&
           (edges[0].peer == PEER_SELF || edges[1].peer == PEER_SELF) && op->pieces.count == 1 &&
           piece->from != piece->to;
}

/* Over a socket, or without IPC, UCX would stage device memory in small synchronous copies. */
const char *reason_to_bounce(const job_t *job, const peer_t *peer)
{
    return job->gpu == NULL             ? NULL
           : peer->socket               ? "the network is TCP"
           : !job->direct               ? site_obstacle(job->site)
           : peer->endpoint->unmappable ? "CUDA IPC failed"
                                        : NULL;
}

bool may_bounce(const job_t *job, const peer_t *peer)
{
    const char *reason = job->never_bounces ? reason_to_bounce(job, peer) : NULL;
    return reason == NULL || FAIL("coll_gpuring_strict forbids moving GPU data through the host, "
                                  "to or from rank %d: %s",
                                  (int)(peer - job->channel->peers), reason);
}

static void place_edge(carver_t *carver, const edge_t *edge, edge_state_t *state)
{
    tile_t *tile = carver->tile;
    const job_t *job = tile->job;
    const op_t *op = &job->plan->ops[edge->op];
    op_state_t *holder = &tile->ops[op->kind == OP_OFFER ? op->carrier : edge->op];

    const peer_t *peer = &job->channel->peers[edge->peer];
    const bool bounced = reason_to_bounce(job, peer) != NULL;
    state->kind = bounced ? MEMORY_PINNED : MEMORY_NEAR;
    state->mapped = op->kind == OP_OFFER && job->maps && peer->in_node && !bounced;
    const bool usable = holder->in_one_run && !bounced &&
                        (!state->mapped || holder->first_run.to >= BUFFER_SCRATCH);

    if (op->edges.count > 1) {
        state->in_place = usable && may_land_in_result(tile, op);
        state->address = state->in_place ? NULL : carve(carver, state->kind, holder->bytes);
    } else if (holder->original != NULL && !bounced && !state->mapped) {
        state->address = holder->original; /* which no cache has to give up first */
    } else if (usable) {
        state->in_place = true;
    } else {
        if (holder->packed[state->kind] == NULL) {
            holder->packed[state->kind] = carve(carver, state->kind, holder->bytes);
        }
        state->address = holder->packed[state->kind];
    }
}

static void carve_all(carver_t *carver)
{
    tile_t *tile = carver->tile;
    const job_t *job = tile->job;
    const plan_t *plan = job->plan;
    const buffer_t model = plan->uses[BUFFER_INPUT] ? BUFFER_INPUT : BUFFER_OUTPUT;
    carver->phase = (uintptr_t)job->buffers[model].address % VECTOR_BYTES;

    for (buffer_t buffer = BUFFER_SCRATCH; buffer < BUFFER_COUNT; buffer++) {
        if (plan->uses[buffer]) {
            tile->base[buffer] = carve(carver, MEMORY_NEAR, tile->block_offsets[plan->blocks]);
        }
    }
    for (int i = 0; i < plan->op_count; i++) {
        memset(tile->ops[i].packed, 0, sizeof tile->ops[i].packed);
    }
    for (int i = 0; i < plan->edge_count; i++) {
        const edge_t *edge = &plan->edges[i];
        edge_state_t *state = &tile->edges[i];
        /* A finished tile's edges hold no message, transfer or lease. */
        state->in_place = state->mapped = false;
        state->arrived = edge->peer == PEER_SELF || tile->ops[edge->op].bytes == 0;
        if (!state->arrived) {
            place_edge(carver, edge, state);
        }
    }
}

/* Offsets count from a user's lowest block, and scratch leaves out the blocks that never use it. */
static void lay_out_buffers(tile_t *tile)
{
    const job_t *job = tile->job;
    const plan_t *plan = job->plan;
    for (buffer_t buffer = 0; buffer < BUFFER_SCRATCH; buffer++) {
        const user_buffer_t *user = &job->buffers[buffer];
        ptrdiff_t lowest = 0;
        for (int rank = 0; user->displacements != NULL && rank < plan->ranks; rank++) {
            lowest = LESSER(lowest, user->displacements[rank]);
        }
        tile->base[buffer] = lowest < 0 ? user->address + lowest : user->address;
    }
    for (int block = 0; block < plan->blocks; block++) {
        const range_t range = plan_block_range(plan, block, block + 1);
        const bool used = range.begin < plan->scratch.end && plan->scratch.begin < range.end;
        tile->block_offsets[block + 1] =
            tile->block_offsets[block] +
            (used ? tiling_slice(&job->tiling, plan, tile->index, block) : 0);
    }
}

bool tile_place(tile_t *tile, bool urgent, bool *placed)
{
    const job_t *job = tile->job;
    const plan_t *plan = job->plan;
    lay_out_buffers(tile);
    for (int i = 0; i < plan->op_count; i++) {
        measure(tile, &tile->ops[i]);
    }

    for (int i = 0; job->never_bounces && i < plan->edge_count; i++) {
        const edge_t *edge = &plan->edges[i];
        if (edge->peer != PEER_SELF && tile->ops[edge->op].bytes > 0 &&
            !may_bounce(job, &job->channel->peers[edge->peer])) {
            return false;
        }
    }

    carver_t needs = {.tile = tile};
    carve_all(&needs);
    *placed = true;
    for (memory_kind_t kind = 0; *placed && kind < MEMORY_KINDS; kind++) {
        if (needs.used[kind] > 0 &&
            !lease_take(&tile->leases[kind], job->site, kind, needs.used[kind], urgent)) {
            return false;
        }
        *placed = needs.used[kind] == 0 || tile->leases[kind].memory != NULL;
    }
    if (!*placed) {
        return lease_return(&tile->leases[MEMORY_NEAR]);
    }
    if (needs.used[MEMORY_NEAR] + needs.used[MEMORY_PINNED] > 0) {
        carve_all(&(carver_t){.tile = tile});
    }

    for (int i = 0; i < plan->edge_count; i++) {
        const int index = plan->edges[i].op;
        const op_t *op = &plan->ops[index];
        const op_state_t *holder = &tile->ops[op->kind == OP_OFFER ? op->carrier : index];
        if (tile->edges[i].in_place) {
            tile->edges[i].address = tile->base[holder->first_run.to] + holder->first_run.to_offset;
        }
        tile->ops[index].missing += op->kind == OP_COMBINE && !tile->edges[i].arrived;
    }
    return true;
}
