/*
 * Says which steps of which tiles run together. Tiles are dealt out to a few pipelines in turn. A
 * pipeline advances in cycles, and in each, every tile that it has under way takes its next step:
 *
 *     cycle      0    1    2    3    4
 *     tile 0   step 0 1    2
 *     tile 2     step 0    1    2
 *     tile 4          step 0    1    2
 *
 * On a GPU a cycle is one launch. While one pipeline waits for its peers, another runs. All of this
 * follows from facts that the ranks share, so a cycle has the same number on all of them, and waits
 * only for cycles of lower numbers.
 */
#ifndef GPURING_ALGORITHMS_PLAN_PIPELINING_H
#define GPURING_ALGORITHMS_PLAN_PIPELINING_H

#include "algorithms/plan/tiling.h"
#include "support/array.h"

enum {
    USUAL_PIPELINES = 2,
    MOST_PIPELINES = 4,
    /*
     * The host folds a span in fragments of this size, and a message has whole fragments. With its
     * headers, one fits the 64 KiB that ob1 and UCX send over TCP without a handshake. It is no
     * multiple of the page, or all copies would have the same page offsets, of which some halve the
     * speed of memcpy.
     */
    FRAGMENT_BYTES = (64 << 10) - 43 * TILING_GRAIN,
};

typedef struct {
    int pipelines;
    int stride; /* cycles from one tile of a pipeline to the next */
} pipelining_t;

typedef int64_t cycle_t;

static inline int pipeline_of(const pipelining_t *pipelining, size_t tile)
{
    return (int)(tile % (size_t)pipelining->pipelines);
}

static inline cycle_t cycle_of(const pipelining_t *pipelining, size_t tile, int step)
{
    return (cycle_t)(tile / (size_t)pipelining->pipelines) * pipelining->stride + step;
}

/* The inverse. False if no tile of the pipeline would take that step in that cycle. */
static inline bool tile_at(const pipelining_t *pipelining, int pipeline, cycle_t cycle, int step,
                           size_t *tile)
{
    const cycle_t start = cycle - step;
    *tile = (size_t)(start / pipelining->stride) * (size_t)pipelining->pipelines + (size_t)pipeline;
    return start >= 0 && start % pipelining->stride == 0;
}

/* How many tiles need some memory at once, if each needs it for this many steps. */
static inline size_t pipelining_depth(const pipelining_t *pipelining, int steps)
{
    return (size_t)pipelining->pipelines * divide_up((size_t)steps, (size_t)pipelining->stride);
}

/* An edge's data is written in one step and read in the next. Tile t uses slot t modulo this. */
static inline size_t pipelining_slots(const pipelining_t *pipelining)
{
    return pipelining_depth(pipelining, 2);
}

/* A rank's cycles in a pipeline begin with its plan's first step, and end before this one. */
cycle_t pipeline_end(const pipelining_t *pipelining, const plan_t *plan, const tiling_t *tiling,
                     int pipeline);

/* One combine of one tile. */
typedef struct {
    int op;
    size_t tile;
    size_t bytes; /* never 0 */
} work_t;

typedef ARRAY(work_t) work_list_t;

/* Replaces the list's items with a cycle's combines, sorted by wave. No op is there twice. */
bool cycle_list_work(const pipelining_t *pipelining, const plan_t *plan, const tiling_t *tiling,
                     int pipeline, cycle_t cycle, work_list_t *list);

#endif
