#include "algorithms/plan/tiling.h"

#include "support/array.h"

size_t tiling_offset_in(const tiling_t *tiling, buffer_t buffer, int rank)
{
    if (buffer == BUFFER_OUTPUT && tiling_is_irregular(tiling)) {
        return tiling->received_offsets[rank];
    }
    return tiling->offsets != NULL ? tiling->offsets[rank]
                                   : tiling->bytes / (size_t)tiling->blocks * (size_t)rank;
}

static size_t block_bytes(const tiling_t *tiling, buffer_t buffer, int rank)
{
    return tiling_offset_in(tiling, buffer, rank + 1) - tiling_offset_in(tiling, buffer, rank);
}

static size_t longest_slice(size_t tile_bytes, size_t blocks)
{
    return round_up(divide_up(tile_bytes, MAX(blocks, 1)), TILING_GRAIN);
}

tiling_t tiling_create(int blocks, size_t bytes, const size_t *offsets, size_t tile_bytes)
{
    tiling_t tiling = {.blocks = blocks, .bytes = bytes, .offsets = offsets};
    size_t longest = block_bytes(&tiling, BUFFER_INPUT, 0);
    size_t filled = (size_t)blocks;
    for (int rank = 0; offsets != NULL && rank < blocks; rank++) {
        longest = MAX(longest, block_bytes(&tiling, BUFFER_INPUT, rank));
        filled -= block_bytes(&tiling, BUFFER_INPUT, rank) == 0;
    }
    const size_t tiles =
        bytes <= tile_bytes ? 1 : divide_up(longest, longest_slice(tile_bytes, filled));
    tiling.slice_bytes = round_up(divide_up(longest, MAX(tiles, 1)), TILING_GRAIN);
    tiling.tiles = divide_up(longest, MAX(tiling.slice_bytes, 1));
    return tiling;
}

tiling_t tiling_create_irregular(const plan_t *plan, const size_t *sent_offsets,
                                 const size_t *received_offsets, size_t slice_bytes)
{
    tiling_t tiling = {.blocks = plan->inputs,
                       .bytes = sent_offsets[plan->inputs],
                       .offsets = sent_offsets,
                       .received_offsets = received_offsets,
                       .received_blocks = plan->outputs.count,
                       .slice_bytes = slice_bytes};
    for (int block = 0; block < plan->blocks; block++) {
        const size_t tiles = divide_up(tiling_block_bytes(&tiling, plan, block), slice_bytes);
        tiling.tiles = MAX(tiling.tiles, tiles);
    }
    return tiling;
}

size_t tiling_block_bytes(const tiling_t *tiling, const plan_t *plan, int block)
{
    /* Only the axis of an exchange goes on after the input's blocks. */
    const buffer_t side = block < tiling->blocks ? BUFFER_INPUT : BUFFER_OUTPUT;
    return block_bytes(tiling, side, plan->block_owner[block]);
}

size_t tiling_slice(const tiling_t *tiling, const plan_t *plan, size_t tile, int block)
{
    const size_t bytes = tiling_block_bytes(tiling, plan, block);
    const size_t before = tile * tiling->slice_bytes;
    return before >= bytes ? 0 : MIN(bytes - before, tiling->slice_bytes);
}

/* Never decreases with the position, so ranges that are disjoint on the axis are so in memory. */
static size_t cut(size_t slice_bytes, position_t position, position_t block_length)
{
    if (position == 0 || position == block_length) {
        return position == 0 ? 0 : slice_bytes;
    }
    const size_t exact = slice_bytes * position / block_length;
    return MIN((exact + TILING_GRAIN / 2) / TILING_GRAIN * TILING_GRAIN, slice_bytes);
}

extent_t tiling_take(const tiling_t *tiling, const plan_t *plan, size_t tile, range_t *range)
{
    const position_t length = plan->block_length;
    const position_t block = range->begin / length;
    const position_t origin = block * length;
    const position_t end = MIN(range->end - origin, length);
    const size_t slice_bytes = tiling_slice(tiling, plan, tile, (int)block);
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

/* Only a block's last slice differs. It is shorter, but rounding may give a part of it more. */
size_t tiling_range_capacity(const tiling_t *tiling, const plan_t *plan, range_t range)
{
    size_t capacity = 0;
    while (range.begin < range.end) {
        range_t again = range;
        const extent_t first = tiling_take(tiling, plan, 0, &range);
        size_t last_bytes = 0;
        if (tiling->tiles > 1) {
            const size_t last = tiling_block_bytes(tiling, plan, first.block) / tiling->slice_bytes;
            last_bytes = tiling_take(tiling, plan, last, &again).bytes;
        }
        capacity += MAX(first.bytes, last_bytes);
    }
    return capacity;
}

/* The two ends may cut the span into different pieces, so adjacent pieces count as one. */
size_t tiling_op_capacity(const tiling_t *tiling, const plan_t *plan, const op_t *op)
{
    const piece_t *pieces = &plan->pieces[op->pieces.first];
    size_t capacity = 0;
    for (int i = 0; i < op->pieces.count;) {
        range_t range = pieces[i++].range;
        while (i < op->pieces.count && pieces[i].range.begin == range.end) {
            range.end = pieces[i++].range.end;
        }
        capacity += tiling_range_capacity(tiling, plan, range);
    }
    return capacity;
}
