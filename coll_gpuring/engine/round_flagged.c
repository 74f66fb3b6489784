/* A short round: one launch of the kernel that waits for its peers' flagged words. */
#include <assert.h>

#include "engine/recorder.h"

/* From a flagged operand's place to that in the other slot of its window. */
static uint32_t odd_shift_of(const layout_t *layout, uintptr_t address)
{
    size_t slot_bytes = layout->window_slot_bytes;
    FOR_EACH_PEER (peer, layout) {
        if (address - peer->window < FLAGGED_EXPANSION * peer->outbound_bytes) {
            slot_bytes = peer->window_slot_bytes;
        }
    }
    return (uint32_t)(FLAGGED_EXPANSION * slot_bytes);
}

/*
 * A rank writes a slot that its peer read two rounds before. If it has read that peer's data since,
 * it knows that the peer has finished that round. Otherwise the peer must signal so.
 */
static void list_signals(recorder_t *recorder, gate_t *gate)
{
    for (int i = 0; i < recorder->layout->task->plan->peer_count; i++) {
        contact_t *contact = &recorder->contacts[i];
        if (contact->is_read && !contact->is_written) {
            contact_owe(contact, 0);
        } else if (contact->is_written && !contact->is_read) {
            contact_await(contact, -ROUND_LENGTH);
        }
    }
    static_assert((int)FLAGGED_ROWS <= (int)GATE_SIGNALS, "a batch has no more peers than rows");
    (void)recorder_fill_gate(recorder, gate);
}

bool record_one_launch(recorder_t *recorder)
{
    const layout_t *layout = recorder->layout;
    assert(layout->task->tiling.tiles == 1);
    flagged_round_t round = {recorder->blank_gate, .batch.reduction = layout->task->reduction};
    list_signals(recorder, &round.gate);
    for (cycle_t cycle = recorder->first_cycle; cycle < recorder->end; cycle++) {
        if (!recorder_list_work(recorder, 0, cycle) ||
            !rows_make(&recorder->rows, layout, &recorder->work)) {
            return false;
        }
        ARRAY_FOR_EACH (row, recorder->rows.rows) {
            rows_add_to_batch(&recorder->rows, row, 0, &round.batch);
        }
    }
    for (uint32_t i = 0; i < round.batch.operand_count; i++) {
        if (round.batch.epochs[i] != 0) {
            round.odd_shifts[i] = odd_shift_of(layout, round.batch.addresses[i]);
        }
    }
    return stream_launch_round(recorder->stream, &round, layout_flagged_threads(layout));
}
