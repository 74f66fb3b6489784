#include "routes/block_exchange.h"

#include <assert.h>

#include "call/recycling.h"
#include "comm/leftovers.h"
#include "settings/current.h"
#include "support/error.h"

bool postage_check(const postage_t *postage, int rank, const void *message)
{
    const stamp_t *own = &postage->stamp;
    stamp_t stamp;
    memcpy(&stamp, message, sizeof stamp);
    /* Either rank may have no identity for the communicator. */
    const bool is_of_this_communicator = stamp.communicator == own->communicator ||
                                         stamp.communicator == 0 || own->communicator == 0;
    if (is_of_this_communicator && stamp.ordinal == own->ordinal && stamp.round == own->round) {
        return true;
    }
    ompi_communicator_t *comm = postage->module->comm;
    const char *origin = is_of_this_communicator ? "another call" : "an earlier communicator";
    return FAIL("%s sent rank %d a block of %s: one of the two has a count of 0 where the other "
                "has not",
                describe_rank(comm, rank).text, ompi_comm_rank(comm), origin);
}

ALWAYS_INLINE bool copy_part(part_t from, part_t to, size_t bytes)
{
    if (part_is_dense(from) && part_is_dense(to)) {
        memcpy(part_first_byte(to), part_first_byte(from), bytes);
        return true;
    }
    return ompi_datatype_sndrcv(from.address, (count_t)from.count, from.type, to.address,
                                (count_t)to.count, to.type) == OMPI_SUCCESS ||
           FAIL("Open MPI could not copy a block");
}

bool copy_block(const call_block_t *from, const call_block_t *to)
{
    assert(from->bytes <= to->bytes);
    return copy_part(from->part, to->part, from->bytes);
}

static part_t payload_of(const oob_message_t *message)
{
    return (part_t){(char *)message->data + sizeof(stamp_t), message->bytes - sizeof(stamp_t),
                    .type = MPI_PACKED};
}

static size_t room_for(const call_block_t *block)
{
    return round_up(sizeof(stamp_t) + block->bytes, _Alignof(max_align_t));
}

/*
 * pml/ob1 may write all of a message that is too long for its receive. So the receives come last,
 * and there is room after them for the longest short block.
 */
static char *make_room(block_exchange_t *self, const block_list_t *blocks)
{
    const int count = blocks->sent + blocks->received;
    const size_t list_bytes =
        round_up((size_t)count * sizeof(oob_message_t), _Alignof(max_align_t));
    size_t bytes = list_bytes + (blocks->received > 0 ? settings.small_bytes : 0);
    for (int i = 0; i < count; i++) {
        bytes += room_for(&blocks->items[i]);
    }
    self->memory = recycling_take(bytes);
    if (self->memory == NULL) {
        return NULL;
    }
    self->memory_bytes = bytes;
    self->messages = (oob_messages_t){self->memory, 0, count};
    return (char *)self->memory + list_bytes;
}

/* The sends come first, since the peers are waiting for them. */
bool block_exchange_start(block_exchange_t *self, const postage_t *postage,
                          const block_list_t *blocks)
{
    self->postage = postage;
    char *next = make_room(self, blocks);
    if (next == NULL) {
        return false;
    }
    for (int i = 0; i < blocks->sent + blocks->received; i++) {
        call_block_t *block = &blocks->items[i];
        oob_message_t *message = &self->messages.items[i];
        *message = (oob_message_t){.rank = block->rank,
                                   .is_receive = i >= blocks->sent,
                                   .data = next,
                                   .bytes = sizeof(stamp_t) + block->bytes,
                                   .may_be_shorter = i >= blocks->sent,
                                   .subject = block};
        next += room_for(block);
        if (!message->is_receive) {
            memcpy(message->data, &postage->stamp, sizeof(stamp_t));
            if (!copy_part(block->part, payload_of(message), block->bytes)) {
                return false;
            }
        }
        if (!oob_post(message, postage->module->private_comm, postage->tag)) {
            return false;
        }
        self->messages.count++;
    }
    return true;
}

static bool deliver(void *exchange, const oob_message_t *message)
{
    const block_exchange_t *self = exchange;
    call_block_t *block = message->subject;
    if (!message->is_receive) {
        return true;
    }
    if (!postage_check(self->postage, message->rank, message->data)) {
        return false;
    }
    const part_t payload = payload_of(message);
    block->spare_bytes = block->bytes - payload.count;
    return copy_part(payload, block->part, payload.count);
}

bool block_exchange_progress(block_exchange_t *self, bool *busy, bool *done)
{
    const int under_way = self->messages.count;
    if (!oob_collect(&self->messages, deliver, self)) {
        return false;
    }
    *busy |= self->messages.count < under_way;
    *done = self->messages.count == 0;
    return true;
}

void block_exchange_end(block_exchange_t *self)
{
    if (self->messages.count > 0) {
        abandon_messages(&self->messages, self->postage->module->private_comm, self->memory);
    } else {
        recycling_give_back(self->memory, self->memory_bytes);
    }
    *self = (block_exchange_t){0};
}
