#include "engine/layout.h"

#include "engine/addresses.h"
#include "support/error.h"

/* In an irregular call, each edge carries one block. */
static void count_block(const task_t *task, const edge_t *edge, task_peer_t *peer)
{
    const plan_t *plan = task->plan;
    const range_t span = plan->pieces[plan->ops[edge->op].pieces.first].range;
    const size_t bytes = tiling_block_bytes(&task->tiling, plan, plan_block_at(plan, span.begin));
    if (plan_is_outbound(plan, edge)) {
        peer->bytes_sent += bytes;
    } else {
        peer->bytes_received += bytes;
    }
}

static void measure_edges(layout_t *layout)
{
    const plan_t *plan = layout->task->plan;
    for (int i = 0; i < plan->op_count; i++) {
        const op_t *op = &plan->ops[i];
        layout->ops[i].capacity = op->kind == OP_OFFER
                                      ? layout->ops[op->carrier].capacity
                                      : tiling_op_capacity(&layout->task->tiling, plan, op);
    }
    /* Two ranks list the edges between them in the same order, and so agree on these offsets. */
    for (int i = 0; i < plan->edge_count; i++) {
        const edge_t *edge = &plan->edges[i];
        if (edge->peer != PEER_SELF) {
            task_peer_t *peer = layout_peer(layout, i);
            size_t *total =
                plan_is_outbound(plan, edge) ? &peer->outbound_bytes : &peer->inbound_bytes;
            layout->edges[i].window_offset = *total;
            *total += round_up(layout->ops[edge->op].capacity, TILING_GRAIN);
            if (tiling_is_irregular(&layout->task->tiling)) {
                count_block(layout->task, edge, peer);
            }
        }
    }
}

/* Scratch has the blocks that use it. Of a sole block, it has only the part that does. */
static void measure_scratch(layout_t *layout)
{
    const task_t *task = layout->task;
    const plan_t *plan = task->plan;
    size_t bytes = 0;
    if (plan_in_one_block(plan, plan->scratch)) {
        bytes = tiling_range_capacity(&task->tiling, plan, plan->scratch);
    } else {
        const int last = plan_block_at(plan, plan->scratch.end - 1);
        for (int block = plan_block_at(plan, plan->scratch.begin); block <= last; block++) {
            layout->block_offsets[block] = bytes;
            bytes += tiling_slice(&task->tiling, plan, 0, block);
        }
    }
    layout->scratch_bytes = round_up(bytes, TILING_GRAIN);
    layout->scratch_tiles =
        MIN(task->tiling.tiles, pipelining_depth(&task->pipelining, plan->scratch_steps));
}

bool layout_create(layout_t *layout, const task_t *task)
{
    const plan_t *plan = task->plan;
    const size_t peers = (size_t)plan->peer_count * sizeof(task_peer_t);
    const size_t ops = (size_t)plan->op_count * sizeof(op_place_t);
    const size_t edges = (size_t)plan->edge_count * sizeof(edge_place_t);
    const size_t offsets = plan->scratch_steps > 0 ? (size_t)plan->blocks * sizeof(size_t) : 0;
    *layout = (layout_t){.task = task,
                         .lists = layout->lists,
                         .slots = MIN(task->tiling.tiles, pipelining_slots(&task->pipelining))};
    layout->peers = reuse(&layout->lists, 1, peers + ops + edges + offsets);
    if (layout->peers == NULL) {
        return false;
    }
    layout->ops = (op_place_t *)(layout->peers + plan->peer_count);
    layout->edges = (edge_place_t *)(layout->ops + plan->op_count);
    layout->block_offsets = (size_t *)(layout->edges + plan->edge_count);
    for (int i = 0; i < plan->peer_count; i++) {
        layout->peers[i].rank = plan->peers[i];
    }
    measure_edges(layout);
    if (plan->scratch_steps > 0) {
        measure_scratch(layout);
    }
    return true;
}

void layout_release(layout_t *layout)
{
    free(layout->lists.memory);
    *layout = (layout_t){0};
}

size_t layout_divide_window(layout_t *layout)
{
    layout->window_slot_bytes = 0;
    for (int i = 0; i < layout->task->plan->peer_count; i++) {
        task_peer_t *peer = &layout->peers[i];
        if (!peer->in_node || !layout_is_written_by(layout, peer)) {
            continue;
        }
        /* A peer that only signals needs room for a trial too. */
        layout->window_slot_bytes += layout->task->is_fixed ? SIGNAL_LINE_BYTES : 0;
        peer->window_offset = layout->window_slot_bytes;
        layout->window_slot_bytes += MAX(peer->inbound_bytes, TILING_GRAIN);
    }
    return layout->slots * layout->window_slot_bytes;
}

unsigned layout_flagged_threads(const layout_t *layout)
{
    const tiling_t *tiling = &layout->task->tiling;
    return flagged_threads((size_t)tiling->blocks * tiling->slice_bytes,
                           task_most_blocks(layout->task));
}

size_t layout_flagged_window_bytes(const layout_t *layout)
{
    static_assert(TILING_GRAIN % FLAGGED_LINE_BYTES == 0, "an edge has room for whole lines");
    assert(layout->slots == 1);
    return FLAGGED_EXPANSION * layout->window_slot_bytes +
           (size_t)layout_flagged_threads(layout) * FLAGGED_BOOKMARK_BYTES;
}

/* Flagged words have two slots, for even and odd rounds. */
static size_t fixed_window_bytes(const layout_t *layout)
{
    const size_t slots = layout->task->one_launch ? 2 : layout->slots;
    return slots * bytes_in_window(layout->window_slot_bytes, layout->epoch);
}

size_t layout_round_state_bytes(const layout_t *layout)
{
    const size_t threads = layout->task->one_launch ? layout_flagged_threads(layout) : WARP_THREADS;
    return (1 + threads) * sizeof(uint32_t);
}

size_t layout_fixed_bytes(const layout_t *layout)
{
    return fixed_window_bytes(layout) + layout_memory_bytes(layout, MEMORY_LOCAL) +
           layout_round_state_bytes(layout);
}

void layout_fix_at(layout_t *layout, uintptr_t memory)
{
    layout->window = memory;
    layout->memory[MEMORY_LOCAL] = memory + fixed_window_bytes(layout);
    layout->round_state = layout->memory[MEMORY_LOCAL] + layout_memory_bytes(layout, MEMORY_LOCAL);
}

uintptr_t layout_bookmarks(const layout_t *layout)
{
    return layout->window + FLAGGED_EXPANSION * layout->window_slot_bytes;
}

size_t layout_memory_bytes(const layout_t *layout, memory_kind_t kind)
{
    const size_t scratch =
        layout->scratch_tiles * plan_scratch_buffers(layout->task->plan) * layout->scratch_bytes;
    return layout->slots * layout->slot_bytes[kind] +
           (kind == layout_scratch_kind(layout) ? scratch : 0);
}

/* Whether one side of a combine is one run of memory in every tile, which UCX may use. */
static bool is_usable(const layout_t *layout, int op, area_t side)
{
    const task_t *task = layout->task;
    const slice_t pieces = task->plan->ops[op].pieces;
    const piece_t *piece = &task->plan->pieces[pieces.first];
    const buffer_t buffer = side == AREA_RESULT ? piece->to : piece->from;
    if (buffer < BUFFER_SCRATCH &&
        (!task->buffers[buffer].exportable || task->buffers[buffer].inaccessible)) {
        return false;
    }
    if (buffer >= BUFFER_SCRATCH && layout_scratch_kind(layout) != MEMORY_LOCAL) {
        return false;
    }
    if (pieces.count == 1 && plan_in_one_block(task->plan, piece->range)) {
        return true;
    }
    if (task->tiling.tiles > 1) {
        return false; /* the slices of two blocks are not adjacent */
    }
    runs_t runs;
    runs_begin(&runs, layout, op, 0);
    bool usable = (side == AREA_RESULT ? runs.next.to_buffer : runs.next.from_buffer) == buffer;
    for (run_t run; usable && runs_next(&runs, &run) && runs.next.bytes > 0;) {
        usable = side == AREA_RESULT ? run_result_continues(&run, &runs.next)
                                     : run_source_continues(&run, &runs.next);
    }
    return usable;
}

static edge_place_t *place_in_slot(layout_t *layout, int edge, memory_kind_t kind, size_t capacity)
{
    edge_place_t *place = &layout->edges[edge];
    place->area = (area_t)kind;
    place->offset = layout->slot_bytes[kind];
    layout->slot_bytes[kind] += round_up(capacity, TILING_GRAIN);
    return place;
}

/* A combine's messages of one kind share its copy, so a span is passed on where it landed. */
static void place_in_packed_copy(layout_t *layout, int edge, int op, memory_kind_t kind)
{
    op_place_t *holder = &layout->ops[op];
    if (holder->packed[kind] == NOT_PACKED) {
        holder->packed[kind] = place_in_slot(layout, edge, kind, holder->capacity)->offset;
    }
    layout->edges[edge].area = (area_t)kind;
    layout->edges[edge].offset = holder->packed[kind];
}

/* The input is in no cache as changed data, so a peer on the host reads it sooner than a fresh
 * copy. */
static bool copies_constant_input(const layout_t *layout, int index)
{
    const plan_t *plan = layout->task->plan;
    const op_t *op = &plan->ops[index];
    return plan_is_local_copy(plan, op) && !layout->task->in_place &&
           plan->pieces[op->pieces.first].from == BUFFER_INPUT &&
           is_usable(layout, index, AREA_SOURCE);
}

static void place_outbound(layout_t *layout, int edge, int carrier)
{
    const path_t path = layout_peer(layout, edge)->outbound;
    if (path == PATH_MAPPED) {
        layout->edges[edge].area = AREA_WINDOW;
    } else if (path == PATH_BOUNCED) {
        place_in_packed_copy(layout, edge, carrier, MEMORY_PINNED);
    } else if (copies_constant_input(layout, carrier)) {
        layout->edges[edge].area = AREA_SOURCE;
    } else if (is_usable(layout, carrier, AREA_RESULT)) {
        layout->edges[edge].area = AREA_RESULT;
    } else {
        place_in_packed_copy(layout, edge, carrier, MEMORY_LOCAL);
    }
}

/* On the host, a reduction's one remote operand can land in the result's place if that is free. */
static bool may_land_in_result(const layout_t *layout, int index)
{
    const task_t *task = layout->task;
    const op_t *op = &task->plan->ops[index];
    const piece_t *piece = &task->plan->pieces[op->pieces.first];
    const bool is_free = op->edges.count == 1 ||
                         (task->gpu == NULL && op->edges.count == 2 && op->pieces.count == 1 &&
                          piece->from != piece->to && !task->in_place);
    /* A GPU fetches all of a cycle's messages before the first wave has read what is there. */
    return is_free && op->wave == 0 && is_usable(layout, index, AREA_RESULT);
}

/*
 * What a NIC has written to a GPU is promised only to that GPU's kernels. So if UCX is to give data
 * to another GPU in the node, it must first have passed through one.
 */
static bool needs_kernel_after_nic(const layout_t *layout)
{
    for (int i = 0; layout->task->gpu != NULL && i < layout->task->plan->peer_count; i++) {
        if (layout->peers[i].in_node && layout->peers[i].outbound == PATH_DIRECT) {
            return true;
        }
    }
    return false;
}

static void place_inbound(layout_t *layout, int edge, int op, bool kernel_after_nic)
{
    const task_peer_t *peer = layout_peer(layout, edge);
    const memory_kind_t kind = peer->inbound == PATH_BOUNCED ? MEMORY_PINNED : MEMORY_LOCAL;
    const bool stays_apart = kind == MEMORY_LOCAL && !peer->in_node && kernel_after_nic;
    if (peer->inbound == PATH_MAPPED) {
        layout->edges[edge].area = AREA_WINDOW;
    } else if (kind == MEMORY_LOCAL && !stays_apart && may_land_in_result(layout, op)) {
        layout->edges[edge].area = AREA_RESULT;
    } else if (layout->task->plan->ops[op].edges.count == 1 && !stays_apart) {
        place_in_packed_copy(layout, edge, op, kind);
    } else {
        place_in_slot(layout, edge, kind, layout->ops[op].capacity);
    }
}

void layout_place(layout_t *layout)
{
    const plan_t *plan = layout->task->plan;
    for (memory_kind_t kind = 0; kind < MEMORY_KINDS; kind++) {
        layout->slot_bytes[kind] = 0;
        for (int i = 0; i < plan->op_count; i++) {
            layout->ops[i].packed[kind] = NOT_PACKED;
        }
    }
    layout->message_bytes = FRAGMENT_BYTES;
    FOR_EACH_PEER (peer, layout) {
        if (peer->outbound_bytes > 0) {
            layout->message_bytes = MAX(layout->message_bytes, peer->message_bytes);
        }
    }
    const bool kernel_after_nic = needs_kernel_after_nic(layout);
    for (int i = 0; i < plan->edge_count; i++) {
        const edge_t *edge = &plan->edges[i];
        if (edge->peer == PEER_SELF || layout->ops[edge->op].capacity == 0) {
            continue;
        }
        if (plan_is_outbound(plan, edge)) {
            place_outbound(layout, i, plan->ops[edge->op].carrier);
        } else {
            place_inbound(layout, i, edge->op, kernel_after_nic);
        }
    }
}

/* The threads of a flagged window were counted before any path was known. */
unsigned layout_most_blocks(const layout_t *layout)
{
    const task_t *task = layout->task;
    if (layout->slot_bytes[MEMORY_PINNED] > 0 && !task->one_launch) {
        return task->few_blocks;
    }
    return task_most_blocks(task);
}

/*
 * Over TCP a longer message than a fragment would wait for a handshake, which queues behind the
 * data before it, or be copied once more. But UCX spreads only longer ones over several NICs.
 */
size_t layout_message_bytes(const layout_t *layout, bool is_socket, int nics)
{
    if (is_socket) {
        return (size_t)MIN(nics, 2) * FRAGMENT_BYTES;
    }
    /* The host folds a message while it is in the cache, and passes it on before the next. */
    return layout->task->gpu == NULL ? round_up(1 << 20, FRAGMENT_BYTES) : SIZE_MAX;
}
