/*
 * Cuts a call's vector into tiles, and maps a plan's positions to bytes. Tile t is slice t of every
 * block. Both ends of a message compute its length here, from facts that all ranks share.
 */
#ifndef GPURING_ALGORITHMS_TILING_H
#define GPURING_ALGORITHMS_TILING_H

#include <stddef.h>

#include "algorithms/plan.h"

/* Cuts fall on multiples of this: whole elements, vector loads and cache lines. */
enum {
    TILING_GRAIN = 128
};

typedef struct {
    int blocks;
    size_t bytes;          /* of all blocks */
    const size_t *offsets; /* blocks + 1 boundaries in rank order, or NULL for equal blocks */
    size_t slice_bytes;
    size_t tiles;
} tiling_t;

/* `bytes` is positive. */
tiling_t tiling_create(int blocks, size_t bytes, const size_t *offsets, size_t tile_bytes);

/* Where a rank's block starts in the vector. */
size_t tiling_offset(const tiling_t *tiling, int rank);

/* How much of a rank's block a tile has. */
size_t tiling_slice(const tiling_t *tiling, size_t tile, int rank);

/* The bytes of a tile that lie in one block. */
typedef struct {
    int block;     /* on the plan's axis */
    size_t offset; /* within the block's slice */
    size_t bytes;
} extent_t;

/* Takes the part that lies in its first block off a range that is not empty. */
extent_t tiling_take(const tiling_t *tiling, const plan_t *plan, size_t tile, range_t *range);

size_t tiling_op_bytes(const tiling_t *tiling, const plan_t *plan, size_t tile, const op_t *op);

#endif
