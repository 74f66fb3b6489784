/*
 * An irregular call's short blocks. They are exchanged from host memory: where they lie if that is
 * the host, and otherwise from staging buffers. They go one by one (exchange.h), or in parcels.
 *
 * Messages match by their order, so a communicator's calls take turns to post theirs. A persistent
 * call may be started in any order, and has a tag of its own instead.
 */
#ifndef GPURING_OPERATION_BLOCKS_SHORT_H
#define GPURING_OPERATION_BLOCKS_SHORT_H

#include "operation/blocks/parcels.h"
#include "operation/route.h"
#include "staging/staging.h"

/* The state of short blocks that are staged. */
typedef struct {
    selection_t *blocks;
    staging_t staging;
    parcels_t parcels;
} staged_blocks_t;

/* It starts zeroed, and must stay in place. */
typedef struct {
    enum {
        SHORT_BLOCKS_DONE,
        SHORT_BLOCKS_LOADING, /* or waiting for their turn */
        SHORT_BLOCKS_UNDER_WAY,
        SHORT_BLOCKS_STORING
    } state;
    block_list_t list;
    postage_t postage;
    bool takes_turn;
    uint64_t turn;
    bool in_parcels;         /* the hierarchical algorithm, which is always staged */
    staged_blocks_t *staged; /* NULL unless it is */
    block_exchange_t exchange;
    bool awaits_long_blocks; /* for route.c */
} short_blocks_t;

/* Once it has its list, in the order of the communicator's calls. Release it in any case. */
bool short_blocks_prepare(short_blocks_t *self, const call_t *call, const routing_t *routing);
bool short_blocks_release(short_blocks_t *self);

bool short_blocks_start(short_blocks_t *self);

/* Until its state is SHORT_BLOCKS_DONE. */
bool short_blocks_progress(operation_t *operation, bool *busy);

void short_blocks_mark_awaited(const short_blocks_t *self, bool *awaited);

/* After an error. Open MPI may go on using memory of gpuring's, but none of the program's. */
void short_blocks_abandon(short_blocks_t *self);

#endif
