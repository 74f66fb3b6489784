/* Waits for the members' slots, and checks that each belongs to the same call. */
#ifndef GPURING_OPERATION_SHORT_SLOTS_H
#define GPURING_OPERATION_SHORT_SLOTS_H

#include "operation/short/state.h"

static inline const slot_t *slot_of(const short_call_t *self, int member)
{
    return board_slot(self->board, member, self->turn.number);
}

/* Begins to wait for the members from `first` on, before `end`. */
static inline void slots_await(short_call_t *self, int first, int end, slot_stage_t stage)
{
    self->next_member = first;
    self->end_member = end;
    self->awaited = stage;
}

bool slots_poll(short_call_t *self, bool *have_come);

/* The bytes of the output that this rank has for a block from that one. */
size_t room_for_block(const short_call_t *self, int rank);

typedef enum {
    LAUNCH_UNDECIDED,
    LAUNCH_ON_ALL,
    LAUNCH_ON_NONE
} launch_verdict_t;

/* For a rank that may launch. All of those come to the same verdict. */
launch_verdict_t slots_judge_launch(const short_call_t *self);

/* Whether the call waits for that member's slot. */
bool slots_lack(const short_call_t *self, int member);

#endif
