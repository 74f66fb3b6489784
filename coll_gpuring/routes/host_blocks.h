/*
 * An irregular call whose blocks, on this rank, are all short and on the host. It posts the
 * messages of short_blocks.h straight from the program's buffers, so its peers may take either way.
 *
 * A request does so on route_host_blocks, and a blocking call in shortcut_irregular.h. Inlined, so
 * that the latter pays only for its own function.
 */
#ifndef GPURING_ROUTES_HOST_BLOCKS_H
#define GPURING_ROUTES_HOST_BLOCKS_H

#include "call/blocks.h"
#include "call/known_host.h"
#include "comm/oob.h"
#include "comm/state.h"
#include "support/error.h"

typedef struct {
    oob_messages_t messages;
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
            self->messages.items[self->messages.count++] =
                (oob_message_t){.rank = block.rank,
                                .is_receive = way == INCOMING,
                                .data = block.part.address,
                                .bytes = block.bytes,
                                .count = block.part.count,
                                .type = block.part.type};
        }
    }
    return true;
}

/*
 * A list goes into room for the most messages. The sends come first, since the peers are waiting
 * for them. If the check fails, the call takes route_irregular, which also reports wrong arguments.
 */
ALWAYS_INLINE bool host_blocks_pass(host_blocks_t *self, const call_t *call, function_id_t id,
                                    oob_message_t *room, block_pass_t pass)
{
    self->messages = (oob_messages_t){.items = room};
    return pass_over_way(self, call, id, OUTGOING, pass) &&
           pass_over_way(self, call, id, INCOMING, pass) &&
           self->own[INCOMING].bytes == self->own[OUTGOING].bytes;
}

ALWAYS_INLINE int host_blocks_most_messages(const call_t *call, function_id_t id)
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

/* It leaves only those messages in the list that it has posted. */
ALWAYS_INLINE bool host_blocks_post(host_blocks_t *self, ompi_communicator_t *comm, int tag)
{
    for (int i = 0; i < self->messages.count; i++) {
        if (!oob_post(&self->messages.items[i], comm, tag)) {
            self->messages.count = i;
            return false;
        }
    }
    const size_t own_bytes = self->own[INCOMING].bytes;
    return own_bytes == 0 ||
           copy_own_block(self->own[OUTGOING].part, self->own[INCOMING].part, own_bytes);
}

/* The state of route_host_blocks. */
typedef struct {
    host_blocks_t listed;
    host_blocks_t under_way; /* a copy, since a persistent call needs the list again */
    int tag;
} host_exchange_t;

#endif
