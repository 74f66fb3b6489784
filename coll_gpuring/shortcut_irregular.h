/* The shortcut of a blocking irregular call that routes/host_blocks.h serves. */
#ifndef GPURING_SHORTCUT_IRREGULAR_H
#define GPURING_SHORTCUT_IRREGULAR_H

#include "diagnosis/underlying_call.h"
#include "numbering.h"
#include "routes/host_blocks.h"

enum {
    FEW_BLOCKS = 64 /* which are listed on the stack */
};

static inline bool await_blocks(const module_t *module, block_exchange_t *exchange)
{
    bool busy = false;
    bool done = false;
    while (block_exchange_progress(exchange, &busy, &done) && module_check_unbroken(module)) {
        if (done) {
            return true;
        }
        opal_progress();
    }
    return false;
}

typedef enum {
    SHORTCUT_NOT_TAKEN,
    SHORTCUT_SUCCEEDED,
    SHORTCUT_FAILED
} shortcut_result_t;

ALWAYS_INLINE shortcut_result_t exchange_blocks(call_t *call, function_id_t id, const char *name,
                                                call_block_t *room)
{
    module_t *module = call->module;
    underlying_call_t *entry = own_underlying_call();
    host_blocks_t blocks;
    if (is_inside_underlying(entry) ||
        !host_blocks_pass(&blocks, call, id, room, PASS_CHECKS_AND_LISTS)) {
        return SHORTCUT_NOT_TAKEN;
    }
    number_call(call, id);
    underlying_call_begin(entry, module, name);
    entry->is_unnumbered = function_is_neighbourly(id);
    const postage_t postage = postage_for(call);
    block_exchange_t exchange = {0};
    const bool ok =
        host_blocks_start(&blocks, &postage, &exchange) && await_blocks(module, &exchange);
    block_exchange_end(&exchange);
    entry->is_unnumbered = false;
    (void)underlying_call_end(entry, OMPI_SUCCESS);
    return ok ? SHORTCUT_SUCCEEDED : SHORTCUT_FAILED;
}

ALWAYS_INLINE shortcut_result_t try_irregular_shortcut(call_t *call, function_id_t id,
                                                       const char *name)
{
    /* Without the hint, GCC takes the rest for cold and optimises it for size. */
    if (__builtin_expect(!host_blocks_may_serve(call, id), false)) {
        return SHORTCUT_NOT_TAKEN;
    }
    const int most = host_blocks_most(call, id);
    call_block_t few[FEW_BLOCKS];
    call_block_t *room = most <= FEW_BLOCKS ? few : malloc((size_t)most * sizeof *few);
    if (room == NULL) {
        return SHORTCUT_NOT_TAKEN;
    }
    const shortcut_result_t result = exchange_blocks(call, id, name, room);
    if (room != few) {
        free(room);
    }
    return result;
}

#endif
