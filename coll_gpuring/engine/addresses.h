/* Where a tile's bytes lie, once a task is laid out. */
#ifndef GPURING_ENGINE_ADDRESSES_H
#define GPURING_ENGINE_ADDRESSES_H

#include "engine/layout.h"

/* Where a tile's span begins that comes or goes along this edge. */
uintptr_t layout_edge_address(const layout_t *layout, int edge, size_t tile);

/* The epoch of its flagged words there, or 0 if it is plain data. */
uint32_t layout_edge_epoch(const layout_t *layout, int edge);

/* 0 if the combine has no such copy, or if that is where its one source lands. */
uintptr_t layout_packed_destination(const layout_t *layout, int op, memory_kind_t kind,
                                    size_t tile);

/* Bytes of a combine that are consecutive both in its local source and in its result, and in which
 * each source has one weight. */
typedef struct {
    buffer_t from_buffer, to_buffer;
    uintptr_t from, to;
    size_t bytes;
    size_t offset;   /* in the span */
    size_t position; /* in the tile, were its slices full and in their owners' order */
    bool is_remainder;
} run_t;

typedef struct {
    const layout_t *layout;
    size_t tile;
    const piece_t *piece, *last_piece;
    range_t rest;      /* of the piece */
    range_t remainder; /* the op's, if the task's reduction is weighted; otherwise empty */
    run_t next;
} runs_t;

void runs_begin(runs_t *runs, const layout_t *layout, int op, size_t tile);
bool runs_next(runs_t *runs, run_t *run);

/* Of one of the sources of the combine that the run belongs to. */
static inline int run_weight(const run_t *run, const plan_t *plan, int op, int source)
{
    const op_t *combine = &plan->ops[op];
    if (run->is_remainder && source == combine->edges.count - 1) {
        return combine->remainder.weight;
    }
    return plan->edges[combine->edges.first + source].weight;
}

static inline bool run_result_continues(const run_t *run, const run_t *next)
{
    return next->to_buffer == run->to_buffer && next->to == run->to + run->bytes;
}

static inline bool run_source_continues(const run_t *run, const run_t *next)
{
    return next->from_buffer == run->from_buffer && next->from == run->from + run->bytes;
}

#endif
