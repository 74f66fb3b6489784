/*
 * An irregular call whose blocks, on this rank, are all short and on the host. It needs no staging,
 * and exchanges the same messages as short_blocks.h, so its peers may take either way.
 */
#ifndef GPURING_ROUTES_HOST_BLOCKS_H
#define GPURING_ROUTES_HOST_BLOCKS_H

#include "call/blocks.h"
#include "comm/state.h"
#include "routes/block_exchange.h"

/* The call takes route_irregular otherwise, which also reports wrong arguments. */
bool host_blocks_serve(const call_t *call);

/* The state of route_host_blocks. */
typedef struct {
    block_list_t list;
    size_t list_bytes;
    call_block_t own[2]; /* by way_t: the block that is copied instead */
    postage_t postage;
    block_exchange_t exchange;
} host_exchange_t;

#endif
