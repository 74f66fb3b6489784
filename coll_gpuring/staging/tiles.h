/*
 * Lends a call's staging buffers to the engine. A long argument with gaps is packed a tile at a
 * time, into a few slots, just before the tile's first step. It is unpacked after the last.
 */
#ifndef GPURING_STAGING_TILES_H
#define GPURING_STAGING_TILES_H

#include "staging/staging.h"

/* In its context: fills in a task's buffer, but for `own_block_only` and `inaccessible`. */
bool staging_lend(staging_buffer_t *buffer, task_t *task, buffer_t side);

/* For a buffer that goes by tile: packs what the call reads of one, or unpacks what it writes. */
bool staging_repack_tile(const staging_buffer_t *buffer, const task_t *task, buffer_t side,
                         direction_t direction, size_t tile, stream_t *stream);

#endif
