/*
 * An irregular call whose blocks, on this rank, are all short and on the host. It needs no staging,
 * and exchanges the same messages as short_blocks.h, so its peers may take either way.
 */
#ifndef GPURING_ROUTES_HOST_BLOCKS_H
#define GPURING_ROUTES_HOST_BLOCKS_H

#include "call/blocks.h"
#include "comm/state.h"
#include "routes/block_exchange.h"

/* A call's blocks. Zeroed, it has none. */
typedef struct host_blocks {
    block_list_t list;
    size_t list_bytes;
    call_block_t own[2]; /* by way_t: the block that is copied instead */
} host_blocks_t;

/*
 * False if the call must take route_irregular, which also reports wrong arguments. Release the
 * list in any case; the route takes it over through the call's routing.
 */
bool host_blocks_list(host_blocks_t *blocks, const call_t *call);
void host_blocks_release(host_blocks_t *blocks);

/* The state of route_host_blocks. */
typedef struct {
    host_blocks_t blocks;
    postage_t postage;
    block_exchange_t exchange;
} host_exchange_t;

#endif
