#include "operation/blocks/exchange.h"

#include <assert.h>

#include "oob/leftovers.h"
#include "settings/current.h"
#include "support/error.h"
#include "support/recycling.h"

bool postage_check(const postage_t *postage, int rank, const void *message)
{
    const stamp_t *own = &postage->stamp;
    stamp_t stamp;
    memcpy(&stamp, message, sizeof stamp);
    /* Either rank may have no identity for the communicator. */
    const bool is_of_this_communicator = stamp.communicator == own->communicator ||
                                         stamp.communicator == 0 || own->communicator == 0;
    if (is_of_this_communicator && stamp.ordinal == own->ordinal &&
        stamp.iteration == own->iteration) {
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
    if (ompi_datatype_sndrcv(from.address, (count_t)from.count, from.type, to.address,
                             (count_t)to.count, to.type) != OMPI_SUCCESS) {
        return FAIL("Open MPI could not copy a block");
    }
    return true;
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

static size_t room_for_all(const block_list_t *blocks, way_t way)
{
    size_t bytes = 0;
    for (int i = blocks->own; i < blocks->count[way]; i++) {
        bytes += room_for(&blocks->of[way][i]);
    }
    return bytes;
}

/*
 * pml/ob1 may write all of a message that is too long for its receive. So the receives come last,
 * and there is room after them for the longest short block.
 */
static char *make_room(block_exchange_t *self, const block_list_t *blocks)
{
    const int count = blocks->count[OUTGOING] + blocks->count[INCOMING] - 2 * blocks->own;
    const size_t list_bytes =
        round_up((size_t)count * sizeof(oob_message_t), _Alignof(max_align_t));
    size_t bytes = list_bytes + room_for_all(blocks, OUTGOING) + room_for_all(blocks, INCOMING);
    if (blocks->count[INCOMING] > blocks->own) {
        bytes += settings.small_bytes;
    }
    self->memory = recycling_take(bytes);
    if (self->memory == NULL) {
        return NULL;
    }
    self->memory_bytes = bytes;
    self->messages = (oob_messages_t){self->memory, 0, count};
    return (char *)self->memory + list_bytes;
}

static bool post_block(block_exchange_t *self, call_block_t *block, bool is_receive, char **room)
{
    const postage_t *postage = self->postage;
    oob_message_t *message = &self->messages.items[self->messages.count];
    *message = (oob_message_t){.rank = block->rank,
                               .is_receive = is_receive,
                               .data = *room,
                               .bytes = sizeof(stamp_t) + block->bytes,
                               .may_be_shorter = is_receive,
                               .subject = block};
    *room += room_for(block);
    if (!is_receive) {
        memcpy(message->data, &postage->stamp, sizeof(stamp_t));
        if (!copy_part(block->part, payload_of(message), block->bytes)) {
            return false;
        }
    }
    if (!oob_post(message, postage->module->private_comm, postage->tag)) {
        return false;
    }
    self->messages.count++;
    return true;
}

static bool post_receives(block_exchange_t *self, const block_list_t *blocks, char *room)
{
    room += room_for_all(blocks, OUTGOING);
    for (int i = blocks->own; i < blocks->count[INCOMING]; i++) {
        if (!post_block(self, &blocks->of[INCOMING][i], true, &room)) {
            return false;
        }
    }
    return true;
}

/* The higher ranks come first, so that not all send to rank 0 at once. */
static bool post_sends(block_exchange_t *self, const block_list_t *blocks, char *room)
{
    const int own = ompi_comm_rank(self->postage->module->comm);
    for (int pass = 0; pass < 2; pass++) {
        for (int i = blocks->own; i < blocks->count[OUTGOING]; i++) {
            call_block_t *block = &blocks->of[OUTGOING][i];
            const bool is_due = (block->rank > own) == (pass == 0);
            if (is_due && !post_block(self, block, false, &room)) {
                return false;
            }
        }
    }
    return true;
}

/*
 * A few peers are best served at once. The blocks of many would come before their receives, and
 * could overflow a NIC's list of unexpected messages.
 */
bool block_exchange_start(block_exchange_t *self, const postage_t *postage,
                          const block_list_t *blocks)
{
    enum {
        FEW_PEERS = 4
    };
    self->postage = postage;
    char *room = make_room(self, blocks);
    if (room == NULL) {
        return false;
    }
    const bool receives_first = blocks->count[INCOMING] - blocks->own > FEW_PEERS;
    if (receives_first && !post_receives(self, blocks, room)) {
        return false;
    }
    if (!post_sends(self, blocks, room)) {
        return false;
    }
    if (!receives_first && !post_receives(self, blocks, room)) {
        return false;
    }
    for (int i = 0; i < blocks->own; i++) {
        const call_block_t *from = &blocks->of[OUTGOING][i];
        call_block_t *to = &blocks->of[INCOMING][i];
        assert(from->bytes <= to->bytes);
        to->spare_bytes = to->bytes - from->bytes;
        if (!copy_part(from->part, to->part, from->bytes)) {
            return false;
        }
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
