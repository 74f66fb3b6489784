/*
 * An irregular call's short blocks. They are staged in host memory, and exchanged one by one
 * (block_exchange.h) or in parcels. host_blocks.h serves the commonest case with less ado.
 *
 * Messages match by their order, so a communicator's calls take turns to post theirs. A persistent
 * call may be started in any order, and has a tag of its own instead.
 */
#ifndef GPURING_ROUTES_SHORT_BLOCKS_H
#define GPURING_ROUTES_SHORT_BLOCKS_H

#include "routes/parcels.h"
#include "routes/route.h"
#include "staging/staging.h"

/* It starts zeroed, and must stay in place. */
typedef struct {
    selection_t blocks;
    staging_t staging;
    enum {
        SHORT_BLOCKS_DONE,
        SHORT_BLOCKS_LOADING,
        SHORT_BLOCKS_UNDER_WAY,
        SHORT_BLOCKS_STORING
    } stage;
    postage_t postage;
    uint64_t turn;
    bool in_parcels; /* the hierarchical algorithm */
    parcels_t parcels;
    block_list_t list; /* in the staging buffers, unless they go in parcels */
    block_exchange_t exchange;
} short_blocks_t;

/* Once it has its blocks, in the order of the communicator's calls. Release it in any case. */
bool short_blocks_prepare(short_blocks_t *self, const routing_t *routing);
bool short_blocks_release(short_blocks_t *self);

bool short_blocks_start(short_blocks_t *self);

/* The claim is for a wire-up, which only parcels need. */
bool short_blocks_progress(short_blocks_t *self, const claim_t *claim, bool *busy, bool *done);

void short_blocks_mark_awaited(const short_blocks_t *self, bool *awaited);

/* After an error. What Open MPI may still use is none of the program's memory. */
void short_blocks_abandon(short_blocks_t *self);

#endif
