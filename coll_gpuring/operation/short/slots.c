#include "operation/short/slots.h"

#include "errors/posted_calls.h"
#include "support/error.h"

size_t room_for_block(const short_call_t *self, int rank)
{
    const call_t *call = self->call;
    const collective_t collective = short_collective(self);
    if (collective == BCAST || collective == SCATTER) {
        return self->operands.output_bytes;
    }
    if (call->receive.counts != 0) {
        return argument_part_bytes(&call->receive, rank);
    }
    return call->payload_bytes;
}

/* Whether the rank's call is this one. If it only moves data, the block may leave room to spare. */
static bool check_heading(const short_call_t *self, int rank, const heading_t *heading,
                          size_t block_bytes)
{
    bool fits = heading->bytes == self->turn.label.heading.bytes;
    if (self->call->op == NULL) {
        fits = block_bytes <= room_for_block(self, rank);
    }
    if (fits && headings_match_but_for_size(heading, &self->turn.label.heading)) {
        return true;
    }
    ompi_communicator_t *comm = self->call->comm;
    if (!heading_agrees(comm, rank, heading, self->signature)) {
        return false;
    }
    return fail_for_count(comm, rank, block_bytes, ompi_comm_rank(comm),
                          room_for_block(self, rank));
}

__attribute__((noinline)) static bool check_slot(const short_call_t *self, int member,
                                                 const slot_t *slot, bool is_whole)
{
    const int rank = locality_rank_of(self->locality, member);
    /* A leader learns only from the network how long a bcast is. */
    if (!check_heading(self, rank, &slot->label.heading, is_whole ? slot->label.block_bytes : 0)) {
        return false;
    }
    const unsigned own_root = self->turn.label.previous_root;
    return slot->label.previous_root == own_root ||
           check_earlier_roots(self->call->module, self->call->number, rank,
                               slot->label.previous_root, own_root);
}

/* Whether the slot's label equals this rank's, as in nearly every call. It then needs no check. */
static bool is_like_own(const short_call_t *self, const slot_t *slot, slot_stage_t stage)
{
    return memcmp(&slot->label.heading, &self->turn.label.heading,
                  sizeof self->turn.label.heading) == 0 &&
           slot->label.previous_root == self->turn.label.previous_root && stage >= self->awaited &&
           slot->label.block_bytes <= self->least_room;
}

static slot_stage_t poll_slot(short_call_t *self, const slot_t *slot)
{
    const uint64_t turn = self->turn.number;
    const slot_stage_t awaited = self->awaited;
    slot_stage_t stage = slot_stage(slot, turn);
    int patience = self->patience;
    for (; patience > 0 && stage < awaited; patience--) {
        stage = slot_stage(slot, turn);
    }
    self->patience = patience;
    return stage;
}

/* The payload's cache lines travel while the slot is checked and the other members are awaited. */
static void prefetch_payload(const short_call_t *self, const slot_t *slot)
{
    const byte_range_t wanted = self->role.prefetched;
    if (wanted.bytes == 0) {
        return;
    }
    const uintptr_t first =
        (uintptr_t)board_payload(self->board, self->next_member, slot) + wanted.first;
    for (uintptr_t line = first - first % BOARD_LINE_BYTES; line < first + wanted.bytes;
         line += BOARD_LINE_BYTES) {
        __builtin_prefetch((const void *)line);
    }
}

bool slots_poll(short_call_t *self, bool *have_come)
{
    *have_come = false;
    for (; self->next_member < self->end_member; self->next_member++) {
        if (self->next_member == self->locality->member) {
            continue;
        }
        const slot_t *slot = slot_of(self, self->next_member);
        const slot_stage_t stage = poll_slot(self, slot);
        if (stage == STAGE_NONE) {
            return true;
        }
        prefetch_payload(self, slot);
        if (!is_like_own(self, slot, stage) &&
            !check_slot(self, self->next_member, slot, stage >= self->awaited)) {
            return false;
        }
        if (stage < self->awaited) {
            return true;
        }
    }
    *have_come = true;
    return true;
}

launch_verdict_t slots_judge_launch(const short_call_t *self)
{
    launch_verdict_t verdict = LAUNCH_ON_ALL;
    for (int member = 0; member < self->board->member_count; member++) {
        const slot_t *slot = slot_of(self, member);
        if (slot_stage(slot, self->turn.number) == STAGE_NONE) {
            verdict = LAUNCH_UNDECIDED;
        } else if (!slot->label.may_launch ||
                   slot->label.heading.bytes != self->turn.label.heading.bytes ||
                   slot->label.previous_root != self->turn.label.previous_root ||
                   !headings_match_but_for_size(&slot->label.heading, &self->turn.label.heading)) {
            return LAUNCH_ON_NONE; /* whoever then reads a wrong slot says what is wrong */
        }
    }
    return verdict;
}

bool slots_lack(const short_call_t *self, int member)
{
    return member >= self->next_member && member < self->end_member &&
           member != self->locality->member &&
           slot_stage(slot_of(self, member), self->turn.number) < self->awaited;
}
