/*
 * Exchanges an irregular call's short blocks through Open MPI's point-to-point layer, one message
 * for each. They travel in memory of gpuring's, since a message cannot always be cancelled: so a
 * call that fails can return at once, and nothing reads or writes its buffers after that.
 *
 * Messages match by their order. If the two ends of a block disagree on whether it is empty, that
 * order is off by one from then on. So each message begins with a stamp, which names its call.
 */
#ifndef GPURING_ROUTES_BLOCK_EXCHANGE_H
#define GPURING_ROUTES_BLOCK_EXCHANGE_H

#include "call/blocks.h"
#include "comm/oob.h"
#include "comm/state.h"

typedef struct {
    uint64_t ordinal;
    uint32_t communicator; /* of its identity, since context ids are reused */
    uint32_t round;        /* of a persistent call */
} stamp_t;

/* What the messages of a call have in common. */
typedef struct {
    module_t *module;
    int tag;
    stamp_t stamp;
} postage_t;

/* Once for each call, in their order. */
static inline postage_t postage_for(const call_t *call)
{
    module_t *module = call->module;
    postage_t postage = {module, TAG_SHORT_BLOCKS, {call->ordinal, (uint32_t)module->identity, 0}};
    module->has_exchanged_blocks = true;
    if (call->form == FORM_PERSISTENT) {
        postage.tag = module_take_persistent_tag(module);
    }
    return postage;
}

/* Whether the rank's message begins with the call's stamp. */
bool postage_check(const postage_t *postage, int rank, const void *message);

/* Blocks in host memory: first those to send, and then those to receive. */
typedef struct {
    call_block_t *items;
    int sent, received;
} block_list_t;

/* Zeroed, it has ended. */
typedef struct {
    const postage_t *postage;
    oob_messages_t messages;
    void *memory; /* of that list, and of the messages */
    size_t memory_bytes;
} block_exchange_t;

/* The postage and the list must stay until it is ended, which it must be even if this fails. */
bool block_exchange_start(block_exchange_t *self, const postage_t *postage,
                          const block_list_t *blocks);

/* Delivers the blocks that have come. As in Open MPI, one may be shorter than its room. */
bool block_exchange_progress(block_exchange_t *self, bool *busy, bool *done);

/* Whether it is done or has failed. */
void block_exchange_end(block_exchange_t *self);

/* For the block that a rank sends itself. Its receiver may have room to spare. */
bool copy_block(const call_block_t *from, const call_block_t *to);

#endif
