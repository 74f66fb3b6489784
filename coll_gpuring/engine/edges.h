/* Moves the data along a tile's edges, each by the path that it settles on as it goes. */
#ifndef GPURING_ENGINE_EDGES_H
#define GPURING_ENGINE_EDGES_H

#include "engine/tile.h"

/* The edge's op in the plan. */
static inline int edge_op(const tile_t *tile, const edge_state_t *edge)
{
    return tile->job->plan->edges[edge - tile->edges].op;
}

bool edge_offer(tile_t *tile, edge_state_t *edge);

/*
 * Gets the data of an edge whose message has arrived to where its combine will read it. Sets
 * `fetched` if that takes no transfer.
 */
bool edge_fetch(tile_t *tile, edge_state_t *edge, bool *fetched);

/* Takes a transfer off the tile's finished ones. `edge` is NULL if it had to be started again. */
bool edge_finish(tile_t *tile, edge_state_t **edge);

/* Gives back the messages that these edges hold. */
bool edges_release(tile_t *tile, slice_t edges);

/* After a failure: takes note of the transfers that have ended, and starts nothing. */
void edges_settle(tile_t *tile);

#endif
