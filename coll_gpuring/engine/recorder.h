/* What the two kinds of round share while they are recorded (rounds.h). */
#ifndef GPURING_ENGINE_RECORDER_H
#define GPURING_ENGINE_RECORDER_H

#include "engine/rows.h"

/* What a round has to do with one peer. Positions are those of round_signal_t. */
typedef struct {
    bool is_read, is_written;
    bool is_owed, is_awaited; /* at the next gate */
    int64_t owed, awaited;
} contact_t;

typedef struct {
    const layout_t *layout;
    stream_t *stream;
    gate_t blank_gate;
    contact_t *contacts; /* for the plan's peers */
    int pipelines;
    cycle_t first_cycle, end;
    work_list_t work;
    rows_t rows;
} recorder_t;

/* Finds whom the round reads and writes. Close it even if this fails. */
bool recorder_open(recorder_t *recorder, const layout_t *layout, uint64_t status, stream_t *stream);
void recorder_close(recorder_t *recorder);

/* Replaces its `work`, which is empty beyond the pipeline's end. */
bool recorder_list_work(recorder_t *recorder, int pipeline, cycle_t cycle);

/* Moves the signals that are due into the gate, as far as they fit. Returns whether any are left.
 */
bool recorder_fill_gate(recorder_t *recorder, gate_t *gate);

/* round_chain.c and round_flagged.c */
bool record_chain(recorder_t *recorder);
bool record_one_launch(recorder_t *recorder);

static inline void contact_owe(contact_t *contact, int64_t position)
{
    contact->is_owed = true;
    contact->owed = position;
}

static inline void contact_await(contact_t *contact, int64_t position)
{
    contact->is_awaited = true;
    contact->awaited = position;
}

static inline uintptr_t signal_from(const layout_t *layout, const task_peer_t *peer)
{
    return layout->window + bytes_in_window(peer->window_offset, layout->epoch) - SIGNAL_LINE_BYTES;
}

static inline uintptr_t signal_to(const task_peer_t *peer)
{
    return peer->window - SIGNAL_LINE_BYTES;
}

#endif
