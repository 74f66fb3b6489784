/* A long round: gates and folds in turn. The pipelines' cycles of one number share a launch. */
#include <assert.h>

#include "engine/folding.h"
#include "engine/recorder.h"
#include "engine/signals.h"

typedef struct {
    recorder_t *recorder;
    signals_t signals[MOST_PIPELINES];
    ARRAY(byte_range_t) outputs; /* as addresses */
    lone_gate_t next;
} chain_t;

static bool launch_gate(chain_t *chain)
{
    stream_t *stream = chain->recorder->stream;
    if (!stream_launch_gate(stream, &chain->next)) {
        return false;
    }
    chain->next.gate.index++;
    return true;
}

static bool record_due_signals(chain_t *chain)
{
    gate_t *gate = &chain->next.gate;
    for (bool has_more = true; has_more;) {
        has_more = recorder_fill_gate(chain->recorder, gate);
        if (gate->posts + gate->waits > 0 && !launch_gate(chain)) {
            return false;
        }
    }
    return true;
}

/* One signal serves all pipelines, since a rank finishes their cycles together. */
static bool list_waits(chain_t *chain, int pipeline, cycle_t cycle)
{
    recorder_t *recorder = chain->recorder;
    signals_t *signals = &chain->signals[pipeline];
    if (!recorder_list_work(recorder, pipeline, cycle) ||
        !signals_open_cycle(signals, recorder->layout, cycle, &recorder->work)) {
        return false;
    }
    for (int i = 0; i < recorder->layout->task->plan->peer_count; i++) {
        if (signals->peers[i].awaited > recorder->contacts[i].awaited) {
            contact_await(&recorder->contacts[i], signals->peers[i].awaited);
        }
    }
    return true;
}

static bool note_outputs(chain_t *chain, const work_t *work)
{
    const layout_t *layout = chain->recorder->layout;
    const plan_t *plan = layout->task->plan;
    runs_t runs;
    runs_begin(&runs, layout, work->op, work->tile);
    for (run_t run; runs_next(&runs, &run);) {
        const bool stays = plan_is_local_copy(plan, &plan->ops[work->op]) && run.from == run.to;
        if (run.to_buffer == BUFFER_OUTPUT && !stays &&
            !ARRAY_PUSH(chain->outputs, (byte_range_t){run.to, run.bytes})) {
            return false;
        }
    }
    return true;
}

static bool record_folds(chain_t *chain, int pipeline, cycle_t cycle)
{
    recorder_t *recorder = chain->recorder;
    rows_t *rows = &recorder->rows;
    if (!recorder_list_work(recorder, pipeline, cycle) ||
        !rows_make(rows, recorder->layout, &recorder->work)) {
        return false;
    }
    ARRAY_FOR_EACH (row, rows->rows) {
        row->follows &= row != rows->rows.items; /* the rows before it are another pipeline's */
        if (!row_queue(rows, row, recorder->layout->task->reduction, recorder->stream)) {
            return false;
        }
    }
    ARRAY_FOR_EACH (peer, chain->signals[pipeline].owed) {
        contact_owe(&recorder->contacts[*peer], cycle + 1);
    }
    ARRAY_FOR_EACH (work, recorder->work) {
        if (!note_outputs(chain, work)) {
            return false;
        }
    }
    return true;
}

static bool record_cycle(chain_t *chain, cycle_t cycle)
{
    const recorder_t *recorder = chain->recorder;
    for (int pipeline = 0; pipeline < recorder->pipelines; pipeline++) {
        if (!list_waits(chain, pipeline, cycle)) {
            return false;
        }
    }
    if (!record_due_signals(chain)) {
        return false;
    }
    for (int pipeline = 0; pipeline < recorder->pipelines; pipeline++) {
        if (!record_folds(chain, pipeline, cycle)) {
            return false;
        }
    }
    return stream_flush(recorder->stream);
}

static int compare_ranges(const void *left, const void *right)
{
    return COMPARE(((const byte_range_t *)left)->first, ((const byte_range_t *)right)->first);
}

static void join_outputs(chain_t *chain)
{
    byte_range_t *ranges = chain->outputs.items;
    if (ranges == NULL) {
        return;
    }
    qsort(ranges, (size_t)chain->outputs.count, sizeof *ranges, compare_ranges);
    byte_range_t *last = ranges;
    for (const byte_range_t *range = ranges + 1; range < ranges + chain->outputs.count; range++) {
        if (range->first <= last->first + last->bytes) {
            last->bytes = MAX(last->bytes, range->first + range->bytes - last->first);
        } else {
            *++last = *range;
        }
    }
    chain->outputs.count = (int)(last + 1 - ranges);
}

/* The last gates tell the writers that the window is free, and know the output. */
static bool record_last_gates(chain_t *chain)
{
    recorder_t *recorder = chain->recorder;
    lone_gate_t *next = &chain->next;
    for (int i = 0; i < recorder->layout->task->plan->peer_count; i++) {
        if (recorder->contacts[i].is_read) {
            contact_owe(&recorder->contacts[i], ROUND_LENGTH);
        }
    }
    join_outputs(chain);
    for (int listed = 0; !next->is_last;) {
        const bool has_more_signals = recorder_fill_gate(recorder, &next->gate);
        assert(next->gate.waits == 0);
        next->output_count = (uint32_t)MIN(chain->outputs.count - listed, GATE_OUTPUTS);
        for (uint32_t i = 0; i < next->output_count; i++, listed++) {
            next->outputs[i].address = chain->outputs.items[listed].first;
            next->outputs[i].bytes = chain->outputs.items[listed].bytes;
        }
        next->is_last = !has_more_signals && listed == chain->outputs.count;
        if (!launch_gate(chain)) {
            return false;
        }
    }
    return true;
}

/* A rank writes to a peer's window only when the peer has finished the round before. */
bool record_chain(recorder_t *recorder)
{
    const plan_t *plan = recorder->layout->task->plan;
    for (int i = 0; i < plan->peer_count; i++) {
        if (recorder->contacts[i].is_written) {
            contact_await(&recorder->contacts[i], 0);
        }
    }
    chain_t chain = {recorder, .next.gate = recorder->blank_gate};
    /* Behind a wait that was ended, a fold would overwrite what a peer has yet to read. */
    bool ok = stream_guard_folds(recorder->stream, chain.next.gate.has_ended);
    for (int pipeline = 0; ok && pipeline < recorder->pipelines; pipeline++) {
        ok = signals_create(&chain.signals[pipeline], plan);
    }
    for (cycle_t cycle = recorder->first_cycle; ok && cycle < recorder->end; cycle++) {
        ok = record_cycle(&chain, cycle);
    }
    ok &= stream_guard_folds(recorder->stream, 0);
    if (ok) {
        ok = record_last_gates(&chain);
    }
    for (int pipeline = 0; pipeline < recorder->pipelines; pipeline++) {
        signals_release(&chain.signals[pipeline]);
    }
    free(chain.outputs.items);
    return ok;
}
