#include "staging/tiles.h"

#include <assert.h>

#include "support/error.h"

static int block_count(const task_t *task, buffer_t side)
{
    return task->buffers[side].own_block_only ? 1 : tiling_blocks_in(&task->tiling, side);
}

/* In the argument's packed form. */
static byte_range_t block_of(const staging_buffer_t *buffer, const task_t *task, buffer_t side,
                             int block)
{
    if (task->buffers[side].own_block_only) {
        return (byte_range_t){0, buffer->argument->bytes};
    }
    const size_t first = tiling_offset_in(&task->tiling, side, block);
    return (byte_range_t){first, tiling_offset_in(&task->tiling, side, block + 1) - first};
}

/* A slot has a slice of each block. A persistent call finds its slots from the last time. */
static bool make_slots(staging_buffer_t *buffer, task_t *task, buffer_t side)
{
    const int blocks = block_count(task, side);
    if (buffer->displacements == NULL) {
        buffer->displacements = allocate((size_t)blocks, sizeof *buffer->displacements);
    }
    if (buffer->displacements == NULL) {
        return false;
    }
    user_buffer_t *lent = &task->buffers[side];
    for (int block = 0; block < blocks; block++) {
        const size_t slice =
            MIN(block_of(buffer, task, side, block).bytes, task->tiling.slice_bytes);
        buffer->displacements[block] = (ptrdiff_t)lent->slot_bytes;
        lent->slot_bytes += round_up(slice, TILING_GRAIN);
    }
    lent->slots =
        MIN(task->tiling.tiles, pipelining_depth(&task->pipelining, task->plan->steps.count));
    if (buffer->packed.memory == NULL &&
        !staging_borrow(buffer, &buffer->packed, MEMORY_LOCAL, lent->slots * lent->slot_bytes)) {
        return false;
    }
    buffer->address = buffer->packed.memory;
    /* Only the tile's own pipeline touches a slot, then, and no transfer outlasts the tile. */
    buffer->exportable = false;
    return true;
}

bool staging_lend(staging_buffer_t *buffer, task_t *task, buffer_t side)
{
    if (buffer->goes_by_tile && !make_slots(buffer, task, side)) {
        return false;
    }
    user_buffer_t *lent = &task->buffers[side];
    lent->address = buffer->address;
    lent->displacements = buffer->displacements;
    return true;
}

bool staging_repack_tile(const staging_buffer_t *buffer, const task_t *task, buffer_t side,
                         direction_t direction, size_t tile, stream_t *stream)
{
    const user_buffer_t *lent = &task->buffers[side];
    assert(buffer->goes_by_tile && lent->slots > 0);
    const byte_range_t used =
        direction == PACK ? buffer->argument->read : buffer->argument->written;
    char *slot = lent->address + tile % lent->slots * lent->slot_bytes;
    packer_t packer = staging_packer(buffer);
    packer.stream = stream;
    bool ok = true;
    for (int index = 0; ok && index < block_count(task, side); index++) {
        const byte_range_t block = block_of(buffer, task, side, index);
        const size_t before = tile * task->tiling.slice_bytes;
        const size_t first = block.first + before;
        /* A call uses whole blocks. */
        if (before < block.bytes && first - used.first < used.bytes) {
            const byte_range_t slice = {first, MIN(block.bytes - before, task->tiling.slice_bytes)};
            ok = repack(&packer, direction, slice, slot + lent->displacements[index]);
        }
    }
    return ok;
}
