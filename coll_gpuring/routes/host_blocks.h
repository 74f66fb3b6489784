/*
 * An irregular call whose blocks, on this rank, are all short and on the host. It needs no staging,
 * and exchanges the same messages as short_blocks.h, so its peers may take either way.
 *
 * A request does so on route_host_blocks, and a blocking call in shortcut_irregular.h. Inlined, so
 * that the latter pays only for its own function.
 */
#ifndef GPURING_ROUTES_HOST_BLOCKS_H
#define GPURING_ROUTES_HOST_BLOCKS_H

#include "call/blocks.h"
#include "call/known_host.h"
#include "comm/state.h"
#include "routes/block_exchange.h"

typedef struct {
    block_list_t list;
    call_block_t own[2]; /* by way_t: the block that is copied instead */
} host_blocks_t;

/* A request is checked before it has room for a list. A blocking call does both in one pass. */
typedef enum {
    PASS_CHECKS,
    PASS_LISTS,
    PASS_CHECKS_AND_LISTS
} block_pass_t;

ALWAYS_INLINE bool is_short_and_on_host(const module_t *module, call_block_t block)
{
    return block.bytes <= module->shortcut_block_bytes &&
           is_known_as_host(block.part.address, block.part.type, !module->last_call_was_on_gpu);
}

ALWAYS_INLINE bool pass_over_way(host_blocks_t *self, const call_t *call, function_id_t id,
                                 way_t way, block_pass_t pass)
{
    self->own[way].bytes = 0;
    const int count = call_block_count(call, id, way);
    for (int i = 0; i < count; i++) {
        const call_block_t block = call_block(call, id, way, i);
        if (block.bytes == 0) {
            continue;
        }
        if (pass != PASS_LISTS && !is_short_and_on_host(call->module, block)) {
            return false;
        }
        /* In a neighbourhood, a rank may have several blocks for itself, and sends them. */
        if (!function_is_neighbourly(id) && block.rank == ompi_comm_rank(call->comm)) {
            self->own[way] = block;
        } else if (pass != PASS_CHECKS) {
            block_list_t *list = &self->list;
            list->items[list->sent + list->received] = block;
            ++*(way == OUTGOING ? &list->sent : &list->received);
        }
    }
    return true;
}

/*
 * A list goes into room for the most blocks. If the check fails, the call takes route_irregular,
 * which also reports wrong arguments.
 */
ALWAYS_INLINE bool host_blocks_pass(host_blocks_t *self, const call_t *call, function_id_t id,
                                    call_block_t *room, block_pass_t pass)
{
    self->list = (block_list_t){.items = room};
    return pass_over_way(self, call, id, OUTGOING, pass) &&
           pass_over_way(self, call, id, INCOMING, pass) &&
           self->own[INCOMING].bytes == self->own[OUTGOING].bytes;
}

ALWAYS_INLINE int host_blocks_most(const call_t *call, function_id_t id)
{
    return call_block_count(call, id, OUTGOING) + call_block_count(call, id, INCOMING);
}

/* Whatever its blocks are. It would post at once, so no earlier call may be waiting for its turn.
 */
ALWAYS_INLINE bool host_blocks_may_serve(const call_t *call, function_id_t id)
{
    const module_t *module = call->module;
    return module->shortcut_block_bytes > 0 && !module->is_broken &&
           module->short_turns_taken == module->short_turns_given &&
           !(function_is_all_to_all(id) && call_is_passed_in_place(call, id));
}

static inline bool host_blocks_serve_request(const call_t *call)
{
    const function_id_t id = call->function->id;
    host_blocks_t unlisted;
    return call_is_irregular(call) && host_blocks_may_serve(call, id) &&
           host_blocks_pass(&unlisted, call, id, NULL, PASS_CHECKS);
}

/* End the exchange even if this fails. */
ALWAYS_INLINE bool host_blocks_start(const host_blocks_t *self, const postage_t *postage,
                                     block_exchange_t *exchange)
{
    if (!block_exchange_start(exchange, postage, &self->list)) {
        return false;
    }
    return self->own[INCOMING].bytes == 0 || copy_block(&self->own[OUTGOING], &self->own[INCOMING]);
}

/* The state of route_host_blocks. */
typedef struct {
    host_blocks_t blocks;
    postage_t postage;
    block_exchange_t exchange;
} host_exchange_t;

#endif
