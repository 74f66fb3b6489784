#include "engine/addresses.h"

#include <assert.h>

static uintptr_t scratch_address(const layout_t *layout, buffer_t buffer, size_t tile,
                                 const extent_t *extent)
{
    const task_t *task = layout->task;
    const plan_t *plan = task->plan;
    const size_t index =
        tile % layout->scratch_tiles * plan_scratch_buffers(plan) + (buffer - BUFFER_SCRATCH);
    const memory_kind_t kind = layout_scratch_kind(layout);
    const uintptr_t begin = layout->memory[kind] + layout->slots * layout->slot_bytes[kind] +
                            index * layout->scratch_bytes;
    if (plan_in_one_block(plan, plan->scratch)) {
        range_t all = plan->scratch;
        return begin + extent->offset - tiling_take(&task->tiling, plan, tile, &all).offset;
    }
    return begin + layout->block_offsets[extent->block] + extent->offset;
}

static uintptr_t address_in(const layout_t *layout, buffer_t buffer, size_t tile,
                            const extent_t *extent)
{
    if (buffer >= BUFFER_SCRATCH) {
        return scratch_address(layout, buffer, tile, extent);
    }
    const task_t *task = layout->task;
    const user_buffer_t *user = &task->buffers[buffer];
    const size_t tile_offset =
        user->slots > 0 ? tile % user->slots * user->slot_bytes : tile * task->tiling.slice_bytes;
    const uintptr_t address = (uintptr_t)user->address + tile_offset + extent->offset;
    const int rank = task->plan->block_owner[extent->block];
    if (user->own_block_only) {
        return address;
    }
    if (user->displacements != NULL) {
        return address + (uintptr_t)user->displacements[rank];
    }
    return address + tiling_offset_in(&task->tiling, buffer, rank);
}

/* Takes the part of the piece's rest that lies in one block, and on one side of the remainder. */
static extent_t take_from_piece(runs_t *runs, bool *is_remainder)
{
    const task_t *task = runs->layout->task;
    const range_t remainder = runs->remainder;
    range_t part = runs->rest;
    *is_remainder = remainder.begin <= part.begin && part.begin < remainder.end;
    if (*is_remainder) {
        part.end = MIN(part.end, remainder.end);
    } else if (part.begin < remainder.begin) {
        part.end = MIN(part.end, remainder.begin);
    }
    const extent_t extent = tiling_take(&task->tiling, task->plan, runs->tile, &part);
    runs->rest.begin = part.begin;
    return extent;
}

/* Sets `next` to the bytes that lie in one piece and one block, or to none at the span's end. */
static void take_extent(runs_t *runs)
{
    const task_t *task = runs->layout->task;
    run_t *next = &runs->next;
    next->offset += next->bytes;
    next->bytes = 0;
    while (next->bytes == 0 &&
           (runs->rest.begin < runs->rest.end || runs->piece < runs->last_piece)) {
        if (runs->rest.begin == runs->rest.end) {
            runs->rest = (++runs->piece)->range;
        }
        const extent_t extent = take_from_piece(runs, &next->is_remainder);
        if (extent.bytes == 0) {
            continue;
        }
        next->bytes = extent.bytes;
        const size_t owner = (size_t)task->plan->block_owner[extent.block];
        next->position = owner * task->tiling.slice_bytes + extent.offset;
        next->from_buffer = runs->piece->from;
        next->to_buffer = runs->piece->to;
        next->from = next->to = address_in(runs->layout, next->to_buffer, runs->tile, &extent);
        if (next->from_buffer != next->to_buffer) {
            next->from = address_in(runs->layout, next->from_buffer, runs->tile, &extent);
        }
    }
}

void runs_begin(runs_t *runs, const layout_t *layout, int op, size_t tile)
{
    const plan_t *plan = layout->task->plan;
    const slice_t pieces = plan->ops[op].pieces;
    const piece_t *first = &plan->pieces[pieces.first];
    *runs = (runs_t){layout, tile, first, first + pieces.count - 1, .rest = first->range};
    if (reduction_is_weighted(layout->task->reduction)) {
        runs->remainder = plan->ops[op].remainder.range;
    }
    take_extent(runs);
}

/* In one launch a byte's position chooses its thread, so there the positions must go on too. */
static bool continues(const runs_t *runs, const run_t *run)
{
    const run_t *next = &runs->next;
    if (runs->layout->task->one_launch && next->position != run->position + run->bytes) {
        return false;
    }
    return next->bytes > 0 && next->is_remainder == run->is_remainder &&
           run_result_continues(run, next) && run_source_continues(run, next);
}

bool runs_next(runs_t *runs, run_t *run)
{
    *run = runs->next;
    while (run->bytes > 0) {
        take_extent(runs);
        if (!continues(runs, run)) {
            return true;
        }
        run->bytes += runs->next.bytes;
    }
    return false;
}

static size_t slot_of(const layout_t *layout, size_t tile)
{
    return tile % pipelining_slots(&layout->task->pipelining);
}

static uintptr_t slot_address(const layout_t *layout, memory_kind_t kind, size_t tile)
{
    return layout->memory[kind] + slot_of(layout, tile) * layout->slot_bytes[kind];
}

uintptr_t layout_edge_address(const layout_t *layout, int edge, size_t tile)
{
    const plan_t *plan = layout->task->plan;
    const edge_place_t *place = &layout->edges[edge];
    const task_peer_t *peer = layout_peer(layout, edge);
    const bool outbound = plan_is_outbound(plan, &plan->edges[edge]);
    const int op = outbound ? plan->ops[plan->edges[edge].op].carrier : plan->edges[edge].op;
    assert(layout->ops[op].capacity > 0);
    switch (place->area) {
    case AREA_WINDOW:
        if (outbound) {
            return peer->window + slot_of(layout, tile) * peer->window_slot_bytes +
                   bytes_in_window(place->window_offset, peer->window_epoch);
        }
        return layout->window + slot_of(layout, tile) * layout->window_slot_bytes +
               bytes_in_window(peer->window_offset + place->window_offset, layout->epoch);
    case AREA_RESULT:
    case AREA_SOURCE: {
        runs_t runs;
        runs_begin(&runs, layout, op, tile);
        return place->area == AREA_RESULT ? runs.next.to : runs.next.from;
    }
    default:
        return slot_address(layout, (memory_kind_t)place->area, tile) + place->offset;
    }
}

uint32_t layout_edge_epoch(const layout_t *layout, int edge)
{
    const plan_t *plan = layout->task->plan;
    if (!layout_is_mapped(layout, edge)) {
        return 0;
    }
    return plan_is_outbound(plan, &plan->edges[edge]) ? layout_peer(layout, edge)->window_epoch
                                                      : layout->epoch;
}

uintptr_t layout_packed_destination(const layout_t *layout, int op, memory_kind_t kind, size_t tile)
{
    const plan_t *plan = layout->task->plan;
    const size_t offset = layout->ops[op].packed[kind];
    if (offset == NOT_PACKED) {
        return 0;
    }
    const slice_t sources = plan->ops[op].edges;
    const edge_place_t *source = &layout->edges[sources.first];
    const bool lands_there = sources.count == 1 && plan->edges[sources.first].peer != PEER_SELF &&
                             source->area == (area_t)kind && source->offset == offset;
    return lands_there ? 0 : slot_address(layout, kind, tile) + offset;
}
