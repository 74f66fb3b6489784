#include "algorithms/tiling.h"

#include "support/array.h"

size_t tiling_offset(const tiling_t *tiling, int rank)
{
    return tiling->offsets != NULL ? tiling->offsets[rank]
                                   : tiling->bytes / (size_t)tiling->blocks * (size_t)rank;
}

static size_t block_bytes(const tiling_t *tiling, int rank)
{
    return tiling->offsets != NULL ? tiling->offsets[rank + 1] - tiling->offsets[rank]
                                   : tiling->bytes / (size_t)tiling->blocks;
}

tiling_t tiling_create(int blocks, size_t bytes, const size_t *offsets, size_t tile_bytes)
{
    tiling_t tiling = {.blocks = blocks, .bytes = bytes, .offsets = offsets};
    size_t longest = block_bytes(&tiling, 0);
    size_t filled = (size_t)blocks;
    for (int rank = 0; offsets != NULL && rank < blocks; rank++) {
        longest = GREATER(longest, block_bytes(&tiling, rank));
        filled -= block_bytes(&tiling, rank) == 0;
    }
    const size_t limit = round_up(divide_up(tile_bytes, GREATER(filled, 1)), TILING_GRAIN);
    const size_t tiles = divide_up(longest, limit);
    tiling.slice_bytes = round_up(divide_up(longest, GREATER(tiles, 1)), TILING_GRAIN);
    tiling.tiles = divide_up(longest, GREATER(tiling.slice_bytes, 1));
    return tiling;
}

size_t tiling_slice(const tiling_t *tiling, size_t tile, int rank)
{
    const size_t bytes = block_bytes(tiling, rank);
    const size_t before = tile * tiling->slice_bytes;
    return before >= bytes ? 0 : LESSER(bytes - before, tiling->slice_bytes);
}

/* Never decreases with the position, so ranges that are disjoint on the axis are so in memory. */
static size_t cut(size_t slice_bytes, position_t position, position_t block_length)
{
    if (position == 0 || position == block_length) {
        return position == 0 ? 0 : slice_bytes;
    }
    const size_t exact = slice_bytes * position / block_length;
    return LESSER((exact + TILING_GRAIN / 2) / TILING_GRAIN * TILING_GRAIN, slice_bytes);
}

extent_t tiling_take(const tiling_t *tiling, const plan_t *plan, size_t tile, range_t *range)
{
    const position_t length = plan->block_length;
    const position_t block = range->begin / length;
    const position_t origin = block * length;
    const position_t end = LESSER(range->end - origin, length);
    const size_t slice_bytes = tiling_slice(tiling, tile, plan->block_owner[block]);
    const size_t offset = cut(slice_bytes, range->begin - origin, length);
    range->begin = origin + end;
    return (extent_t){(int)block, offset, cut(slice_bytes, end, length) - offset};
}

size_t tiling_op_bytes(const tiling_t *tiling, const plan_t *plan, size_t tile, const op_t *op)
{
    size_t bytes = 0;
    for (int i = 0; i < op->pieces.count; i++) {
        range_t range = plan->pieces[op->pieces.first + i].range;
        while (range.begin < range.end) {
            bytes += tiling_take(tiling, plan, tile, &range).bytes;
        }
    }
    return bytes;
}
