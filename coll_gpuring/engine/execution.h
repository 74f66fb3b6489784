/*
 * The executor. It replays a job's plan over a window of tiles, so that one tile's transfers
 * overlap another's kernels, and scratch does not grow with the message. It never blocks, except to
 * wind up a failure. The job's context must be current.
 */
#ifndef GPURING_ENGINE_EXECUTION_H
#define GPURING_ENGINE_EXECUTION_H

#include "algorithms/selection.h"
#include "engine/tile.h"

/* It must stay in place while it runs. */
typedef struct {
    job_t job;
    tile_t *lanes[MAX_WINDOW]; /* tile t runs in lane t modulo the window */
    bool open[MAX_WINDOW];
    size_t oldest, next; /* the tiles in between are open, or complete */
    bool pools_full;
    uint64_t returns_seen; /* when the pools were found full */
    uint64_t arrivals_seen;
    unsigned paths;
    size_t overflows; /* tiles that lay outside the pools */
} execution_t;

bool execution_start(execution_t *execution, const job_t *job);

/* An urgent one gets a tile even if the pools are full. Sets `busy` if anything happened. */
bool execution_progress(execution_t *execution, bool urgent, bool *busy);

static inline bool execution_is_complete(const execution_t *execution)
{
    return execution->oldest == execution->job.tiling.tiles;
}

/* Marks the ranks that its oldest tile is waiting for. */
void execution_mark_awaited(const execution_t *execution, bool *awaited);

/*
 * Releases a complete execution, or winds up a failed one. False if a peer's transfer could still
 * write to the job's buffers, which leaves nothing but to abort.
 */
bool execution_end(execution_t *execution);

#endif
