/*
 * A cycle on a GPU: wait for the peers' signals and messages, launch, and then signal and send. The
 * CPU stands in for the launch in the network's steps of a short share, and gives the same bits.
 */
#include "engine/folding.h"
#include "engine/messages.h"

/* The rows are made now, while the peers' data is still on its way. */
static bool open_cycle(pipeline_t *pipeline)
{
    return signals_open_cycle(&pipeline->signals, pipeline->layout, pipeline->cycle,
                              &pipeline->work) &&
           rows_make(&pipeline->rows, pipeline->layout, &pipeline->work);
}

static bool land(pipeline_t *pipeline, int edge, byte_range_t fragment, message_t *eager)
{
    if (eager == NULL) {
        return true;
    }
    const size_t tile = work_of_edge(pipeline, edge)->tile;
    char *place = (char *)layout_edge_address(pipeline->layout, edge, tile) + fragment.first;
    if (pipeline->layout->edges[edge].area == AREA_PINNED) {
        memcpy(place, eager->payload, fragment.bytes);
        return message_release(eager);
    }
    TAILQ_INSERT_TAIL(&pipeline->held, eager, link);
    return stream_copy(pipeline->stream, place, eager->payload, fragment.bytes);
}

static bool queue_rows(pipeline_t *pipeline)
{
    ARRAY_FOR_EACH (row, pipeline->rows.rows) {
        if (!row_queue(&pipeline->rows, row, task_of(pipeline)->reduction, pipeline->stream)) {
            return false;
        }
    }
    return true;
}

static bool flush_flagged(pipeline_t *pipeline, flagged_batch_t *batch)
{
    const bool launched =
        batch->row_count == 0 ||
        stream_launch_flagged(pipeline->stream, batch, layout_flagged_threads(pipeline->layout));
    batch->row_count = batch->operand_count = 0;
    return launched;
}

/*
 * For a rank that cannot run a call in one launch, while it or some peer has a window for flagged
 * words. They have all been signalled, so the kernel never waits.
 */
static bool queue_flagged_rows(pipeline_t *pipeline)
{
    flagged_batch_t batch = {.reduction = task_of(pipeline)->reduction};
    ARRAY_FOR_EACH (row, pipeline->rows.rows) {
        const bool joins =
            !row->follows && flagged_has_room(&batch, row->destinations.count + row->sources.count);
        if (!joins && !flush_flagged(pipeline, &batch)) {
            return false;
        }
        if (!row->is_remote) {
            rows_add_to_batch(&pipeline->rows, row, 0, &batch);
        } else if (!row_queue(&pipeline->rows, row, task_of(pipeline)->reduction,
                              pipeline->stream)) {
            return false;
        }
    }
    return flush_flagged(pipeline, &batch);
}

static bool launch(pipeline_t *pipeline)
{
    bool is_queued = true;
    if (rows_are_for_host(&pipeline->rows, pipeline->layout)) {
        rows_fold_on_host(&pipeline->rows, task_of(pipeline)->reduction);
    } else if (pipeline->rows.has_flagged_operands) {
        is_queued = queue_flagged_rows(pipeline);
    } else {
        is_queued = queue_rows(pipeline);
    }
    if (!is_queued || !pipeline_repack(pipeline, UNPACK)) {
        return false;
    }
    return stream_submit(pipeline->stream);
}

/* Only now has the launch's data reached the peers, and may UCX, whose streams are its own, read
 * it. */
static bool pass_on(pipeline_t *pipeline)
{
    pipeline_signal(pipeline, (signal_t){.cycles = pipeline->cycle + 1});
    messages_discard(&pipeline->held);
    ARRAY_FOR_EACH (work, pipeline->work) {
        if (!messages_send(pipeline, work, (byte_range_t){0, work->bytes})) {
            return false;
        }
    }
    return true;
}

static bool advance(pipeline_t *pipeline, bool *busy, bool *finished)
{
    if (pipeline->state == CYCLE_OPEN) {
        if (pipeline->signals.missing > 0) {
            pipeline_read_signals(pipeline, busy);
        }
        if (pipeline->missing_bytes > 0 || pipeline->signals.missing > 0) {
            return true;
        }
        pipeline->state = CYCLE_LAUNCHED;
        *busy = true;
        return launch(pipeline);
    }
    if (!stream_poll(pipeline->stream, finished)) {
        return false;
    }
    if (!*finished) {
        return true;
    }
    return pass_on(pipeline);
}

const cycle_runner_t cycle_on_gpu = {open_cycle, land, advance, NULL};
