/*
 * The shortcut of a blocking irregular call whose blocks, on this rank, are all short and on the
 * host. It posts the messages of routes/short_blocks.h straight from the program's buffers, so the
 * peers may take either way.
 */
#ifndef GPURING_SHORTCUT_IRREGULAR_H
#define GPURING_SHORTCUT_IRREGULAR_H

#include "call/blocks.h"
#include "diagnosis/underlying_call.h"
#include "shortcut.h"

enum {
    FEW_BLOCKS = 64 /* whose messages are listed on the stack */
};

/* Lists the messages, without posting them, and finds the block that is copied instead. */
ALWAYS_INLINE bool list_blocks(const call_t *call, function_id_t id, way_t way,
                               oob_messages_t *messages, call_block_t *own)
{
    const module_t *module = call->module;
    const int count = call_block_count(call, id, way);
    for (int i = 0; i < count; i++) {
        const call_block_t block = call_block(call, id, way, i);
        if (block.bytes == 0) {
            continue;
        }
        if (block.bytes > module->shortcut_block_bytes ||
            !is_known_as_host(block.part.address, block.part.type, !module->last_call_was_on_gpu)) {
            return false;
        }
        /* In a neighbourhood, a rank may have several blocks for itself. */
        if (!function_is_neighbourly(id) && block.rank == ompi_comm_rank(call->comm)) {
            *own = block;
            continue;
        }
        messages->items[messages->count++] = (oob_message_t){.rank = block.rank,
                                                             .is_receive = way == INCOMING,
                                                             .data = block.part.address,
                                                             .bytes = block.bytes,
                                                             .count = block.part.count,
                                                             .type = block.part.type};
    }
    return true;
}

/* It leaves only those in the list that it has posted. */
static inline bool post_blocks(ompi_communicator_t *comm, oob_messages_t *messages)
{
    for (int i = 0; i < messages->count; i++) {
        if (!oob_post(&messages->items[i], comm, TAG_SHORT_BLOCKS)) {
            messages->count = i;
            return false;
        }
    }
    return true;
}

static inline bool copy_own_block(part_t from, part_t to, size_t bytes)
{
    if (part_is_dense(from) && part_is_dense(to)) {
        memcpy(part_first_byte(to), part_first_byte(from), bytes);
        return true;
    }
    return ompi_datatype_sndrcv(from.address, (count_t)from.count, from.type, to.address,
                                (count_t)to.count, to.type) == OMPI_SUCCESS ||
           FAIL("Open MPI could not copy the rank's own block");
}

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

/* The sends come first, since the peers are waiting for them. */
ALWAYS_INLINE shortcut_result_t exchange_blocks(const call_t *call, function_id_t id,
                                                const char *name, oob_messages_t *messages)
{
    module_t *module = call->module;
    underlying_call_t *entry = own_underlying_call();
    call_block_t own[2] = {{0}};
    if (is_inside_underlying(entry) || !list_blocks(call, id, OUTGOING, messages, &own[OUTGOING]) ||
        !list_blocks(call, id, INCOMING, messages, &own[INCOMING]) ||
        own[INCOMING].bytes != own[OUTGOING].bytes) {
        return SHORTCUT_NOT_TAKEN;
    }
    if (!function_is_neighbourly(id)) {
        module_count_call(module);
    }
    underlying_call_begin(entry, module, name);
    entry->is_unnumbered = function_is_neighbourly(id);
    const bool ok = post_blocks(call->comm, messages) &&
                    (own[INCOMING].bytes == 0 ||
                     copy_own_block(own[OUTGOING].part, own[INCOMING].part, own[INCOMING].bytes)) &&
                    await_blocks(module, messages);
    if (!ok) {
        (void)oob_give_up(messages);
    }
    entry->is_unnumbered = false;
    (void)underlying_call_end(entry, OMPI_SUCCESS);
    return ok ? SHORTCUT_SUCCEEDED : SHORTCUT_FAILED;
}

ALWAYS_INLINE shortcut_result_t try_irregular_shortcut(const call_t *call, function_id_t id,
                                                       const char *name)
{
    const module_t *module = call->module;
    if (module->shortcut_block_bytes == 0 || module->is_broken ||
        module->short_turns_taken != module->short_turns_given ||
        (function_is_all_to_all(id) && call_is_passed_in_place(call, id))) {
        return SHORTCUT_NOT_TAKEN;
    }
    const int most = call_block_count(call, id, OUTGOING) + call_block_count(call, id, INCOMING);
    oob_message_t few[FEW_BLOCKS];
    oob_messages_t messages = {most <= FEW_BLOCKS ? few : malloc((size_t)most * sizeof *few), 0,
                               most};
    if (messages.items == NULL) {
        return SHORTCUT_NOT_TAKEN;
    }
    const shortcut_result_t result = exchange_blocks(call, id, name, &messages);
    if (messages.items != few) {
        free(messages.items);
    }
    return result;
}

#endif
