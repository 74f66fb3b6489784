/*
 * Exchanges an irregular call's short blocks through Open MPI's point-to-point layer, one message
 * for each. They travel in memory of gpuring's, since a message cannot always be cancelled: so a
 * call that fails can return at once, and nothing reads or writes its buffers after that.
 *
 * Messages match by their order. If the two ends of a block disagree on whether it is empty, that
 * order is off by one from then on. So each message begins with a stamp, which names its call.
 */
#ifndef GPURING_OPERATION_BLOCKS_EXCHANGE_H
#define GPURING_OPERATION_BLOCKS_EXCHANGE_H

#include "call/blocks.h"
#include "oob/messages.h"

typedef struct {
    uint64_t ordinal;
    uint32_t communicator; /* of its identity, since context ids are reused */
    uint32_t iteration;    /* of a persistent call */
} stamp_t;

/* What the messages of a call have in common. */
typedef struct {
    module_t *module;
    int tag;
    stamp_t stamp;
} postage_t;

/* Whether the rank's message begins with the call's stamp. */
bool postage_check(const postage_t *postage, int rank, const void *message);

/* Zeroed, it has ended. */
typedef struct {
    const postage_t *postage;
    oob_messages_t messages;
    void *memory; /* of that list, and of the messages */
    size_t memory_bytes;
} block_exchange_t;

/*
 * The blocks lie in host memory. The rank's own are copied at once. The postage and the list must
 * stay until the exchange is ended, which it must be even if this fails.
 */
bool block_exchange_start(block_exchange_t *self, const postage_t *postage,
                          const block_list_t *blocks);

/* Delivers the blocks that have come. As in Open MPI, one may be shorter than its room. */
bool block_exchange_progress(block_exchange_t *self, bool *busy, bool *done);

/* Whether it is done or has failed. */
void block_exchange_end(block_exchange_t *self);

#endif
