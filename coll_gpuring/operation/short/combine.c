#include "operation/short/combine.h"

#include <assert.h>

#include "cuda/batch.h"
#include "engine/host_fold.h"
#include "node/short_plan.h"
#include "operation/short/slots.h"

typedef struct {
    const char *data;
    size_t block_bytes;
} source_t;

/* In place, the output may overwrite the input, and so the posted copy serves if there is one. */
static inline source_t posted_by(const short_call_t *self, int member)
{
    if (member == self->locality->member) {
        const bool is_overwritten = self->call->in_place && self->role.posts_input;
        return (source_t){is_overwritten ? self->turn.payload : self->operands.input,
                          self->block_bytes};
    }
    const slot_t *slot = slot_of(self, member);
    return (source_t){board_payload(self->board, member, slot), slot->label.block_bytes};
}

/* In one node, a member's place is its rank. */
static inline source_t input_of(const short_call_t *self, int rank)
{
    if (self->role.gathers) {
        return (source_t){network_input_of(&self->network, rank), room_for_block(self, rank)};
    }
    return posted_by(self, rank);
}

static void copy(char *to, const char *from, size_t bytes)
{
    if (to != from && bytes > 0) {
        memcpy(to, from, bytes);
    }
}

static void note_read(short_call_t *self, int member, size_t bytes)
{
    if (member != self->locality->member && !self->role.gathers) {
        self->bytes_read += bytes;
    }
}

static void fold_inputs(short_call_t *self, int count, byte_range_t range, char *result)
{
    const void *from[SHORT_MOST_MEMBERS];
    assert(count > 0 && count <= LENGTH(from));
    for (int i = 0; i < count; i++) {
        from[i] = input_of(self, i).data + range.first;
        note_read(self, i, range.bytes);
    }
    if (count == 1) {
        copy(result, from[0], range.bytes);
        return;
    }
    fold_t fold = {range.bytes, (void *[]){result}, 1, from, .sources = count};
    int weights[BATCH_ROW_SOURCES];
    if (reduction_is_average(self->reduction)) {
        assert(count == ompi_comm_size(self->call->comm) && count <= LENGTH(weights));
        for (int i = 0; i < count; i++) {
            weights[i] = 1;
        }
        fold.divisor = (unsigned)count;
        fold.weights = weights;
    }
    host_fold(self->reduction, &fold);
}

static byte_range_t share_of(const short_call_t *self, int member)
{
    const size_t vector_bytes = self->call->vector_bytes;
    const size_t share_bytes = self->role.result_offset - self->role.share_offset;
    const size_t first = MIN(share_bytes * (size_t)member, vector_bytes);
    return (byte_range_t){first, MIN(share_bytes, vector_bytes - first)};
}

void combine_share(short_call_t *self)
{
    const byte_range_t share = share_of(self, self->locality->member);
    if (share.bytes > 0) {
        fold_inputs(self, self->board->member_count, share,
                    self->turn.payload + self->role.share_offset);
    }
}

static void join_shares(short_call_t *self, char *result)
{
    for (int member = 0; member < self->board->member_count; member++) {
        const byte_range_t share = share_of(self, member);
        const char *posted = board_payload(self->board, member, slot_of(self, member));
        copy(result + share.first, posted + self->role.share_offset, share.bytes);
        note_read(self, member, share.bytes);
    }
}

/* A source has one block, or in an alltoall one for each rank. */
static void join_blocks(short_call_t *self, char *result)
{
    const call_t *call = self->call;
    const size_t index =
        short_collective(self) == ALLTOALL ? (size_t)ompi_comm_rank(call->comm) : 0;
    for (int rank = 0; rank < ompi_comm_size(call->comm); rank++) {
        const source_t source = input_of(self, rank);
        if (source.block_bytes > 0) {
            copy(result, source.data + index * source.block_bytes, source.block_bytes);
        }
        note_read(self, rank, source.block_bytes);
        result += room_for_block(self, rank);
    }
}

void combine_output(short_call_t *self, char *output)
{
    const collective_t collective = short_collective(self);
    if (self->operands.output_bytes == 0) {
        return;
    }
    if (self->role.by_shares) {
        join_shares(self, output);
    } else if (collective_reduces(collective)) {
        const byte_range_t own = {self->own_offset, self->operands.output_bytes};
        fold_inputs(self, self->role.ranks_needed, own, output);
    } else if (collective == SCATTER) {
        take_own_part(self, input_of(self, self->call->root).data, self->call->payload_bytes);
    } else {
        join_blocks(self, output);
    }
}

static void copy_members_inputs(short_call_t *self)
{
    for (int member = 0; member < self->board->member_count; member++) {
        const bool is_own = member == self->locality->member;
        const source_t source = posted_by(self, member);
        const size_t bytes = is_own ? self->operands.input_bytes : source.block_bytes;
        copy(network_input_of(&self->network, locality_rank_of(self->locality, member)),
             source.data, bytes);
        self->bytes_read += is_own ? 0 : bytes;
    }
}

void combine_for_network(short_call_t *self)
{
    const size_t vector_bytes = self->call->vector_bytes;
    if (self->role.gathers) {
        copy_members_inputs(self);
    } else if (self->role.by_shares) {
        join_shares(self, self->network.data);
    } else if (collective_reduces(short_collective(self))) {
        fold_inputs(self, self->board->member_count, (byte_range_t){0, vector_bytes},
                    self->network.data);
    } else {
        copy(self->network.data, self->operands.input, self->operands.input_bytes);
    }
}

void take_own_part(short_call_t *self, const char *result, size_t block_bytes)
{
    const collective_t collective = short_collective(self);
    size_t offset = self->own_offset;
    if (self->operands.output_bytes == 0) {
        return;
    }
    if (collective == BCAST || collective == SCATTER) {
        self->result_bytes = block_bytes;
    }
    if (collective == SCATTER) {
        offset = block_bytes * (size_t)ompi_comm_rank(self->call->comm);
    }
    copy(self->operands.output, result + offset, self->result_bytes);
}
