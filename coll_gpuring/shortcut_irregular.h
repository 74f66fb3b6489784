/* The shortcut of a blocking irregular call that routes/host_blocks.h serves. */
#ifndef GPURING_SHORTCUT_IRREGULAR_H
#define GPURING_SHORTCUT_IRREGULAR_H

#include "diagnosis/underlying_call.h"
#include "routes/host_blocks.h"

enum {
    FEW_BLOCKS = 64 /* whose messages are listed on the stack */
};

static inline bool await_blocks(const module_t *module, oob_messages_t *pending)
{
    while (oob_collect(pending, NULL, NULL) && module_check_unbroken(module)) {
        if (pending->count == 0) {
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

ALWAYS_INLINE shortcut_result_t exchange_blocks(const call_t *call, function_id_t id,
                                                const char *name, oob_message_t *room)
{
    module_t *module = call->module;
    underlying_call_t *entry = own_underlying_call();
    host_blocks_t blocks;
    if (is_inside_underlying(entry) ||
        !host_blocks_pass(&blocks, call, id, room, PASS_CHECKS_AND_LISTS)) {
        return SHORTCUT_NOT_TAKEN;
    }
    if (!function_is_neighbourly(id)) {
        module_count_call(module);
    }
    underlying_call_begin(entry, module, name);
    entry->is_unnumbered = function_is_neighbourly(id);
    const bool ok = host_blocks_post(&blocks, call->comm, TAG_SHORT_BLOCKS) &&
                    await_blocks(module, &blocks.messages);
    if (!ok) {
        (void)oob_give_up(&blocks.messages);
    }
    entry->is_unnumbered = false;
    (void)underlying_call_end(entry, OMPI_SUCCESS);
    return ok ? SHORTCUT_SUCCEEDED : SHORTCUT_FAILED;
}

ALWAYS_INLINE shortcut_result_t try_irregular_shortcut(const call_t *call, function_id_t id,
                                                       const char *name)
{
    /* Without the hint, GCC takes the rest for cold and optimises it for size. */
    if (__builtin_expect(!host_blocks_may_serve(call, id), false)) {
        return SHORTCUT_NOT_TAKEN;
    }
    const int most = host_blocks_most_messages(call, id);
    oob_message_t few[FEW_BLOCKS];
    oob_message_t *room = most <= FEW_BLOCKS ? few : malloc((size_t)most * sizeof *few);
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
