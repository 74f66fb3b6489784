/*
 * Cuts a call's vector into tiles, and maps a plan's positions to bytes. Tile t is slice t of every
 * block. Both ends of a message compute its length here, from facts that all ranks share.
 */
#ifndef GPURING_ALGORITHMS_PLAN_TILING_H
#define GPURING_ALGORITHMS_PLAN_TILING_H

#include <stddef.h>

#include "algorithms/plan/plan.h"

/* Cuts fall on multiples of this: whole elements, vector loads and cache lines. */
enum {
    TILING_GRAIN = 128
};

typedef struct {
    int blocks;
    size_t bytes;          /* of all blocks */
    const size_t *offsets; /* blocks + 1 boundaries in rank order, or NULL for equal blocks */
    /* In an irregular call, those three are the input's, and these the output's. */
    const size_t *received_offsets;
    int received_blocks;
    size_t slice_bytes;
    size_t tiles;
} tiling_t;

/* `bytes` is positive. */
tiling_t tiling_create(int blocks, size_t bytes, const size_t *offsets, size_t tile_bytes);

/*
 * The offsets are the boundaries of the input's blocks and of the output's, as the plan's pattern
 * lists them. Each rank has as many tiles as its longest block needs.
 */
tiling_t tiling_create_irregular(const plan_t *plan, const size_t *sent_offsets,
                                 const size_t *received_offsets, size_t slice_bytes);

static inline bool tiling_is_irregular(const tiling_t *tiling)
{
    return tiling->received_offsets != NULL;
}

static inline int tiling_blocks_in(const tiling_t *tiling, buffer_t buffer)
{
    return buffer == BUFFER_OUTPUT && tiling_is_irregular(tiling) ? tiling->received_blocks
                                                                  : tiling->blocks;
}

/* Where a rank's block starts in the input or the output, if that has the whole vector. */
size_t tiling_offset_in(const tiling_t *tiling, buffer_t buffer, int rank);

/* The length of a block on the plan's axis, and how much of it a tile has. */
size_t tiling_block_bytes(const tiling_t *tiling, const plan_t *plan, int block);
size_t tiling_slice(const tiling_t *tiling, const plan_t *plan, size_t tile, int block);

/* The bytes of a tile that lie in one block. */
typedef struct {
    int block;     /* on the plan's axis */
    size_t offset; /* within the block's slice */
    size_t bytes;
} extent_t;

/* Takes the part that lies in its first block off a range that is not empty. */
extent_t tiling_take(const tiling_t *tiling, const plan_t *plan, size_t tile, range_t *range);

size_t tiling_op_bytes(const tiling_t *tiling, const plan_t *plan, size_t tile, const op_t *op);

/* Room for the range in any tile. It is 0 only if the range is empty in all. */
size_t tiling_range_capacity(const tiling_t *tiling, const plan_t *plan, range_t range);

/* The same for an op's span. Both ends of a message get the same. */
size_t tiling_op_capacity(const tiling_t *tiling, const plan_t *plan, const op_t *op);

#endif
