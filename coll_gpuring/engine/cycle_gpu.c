/*
 * A cycle on a GPU: wait for the peers' signals and messages, launch, and then signal and send. The
 * CPU stands in for the launch in the network's steps of a short share, and gives the same bits.
 */
#include <assert.h>

#include "cuda/batch.h"
#include "engine/host_fold.h"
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

typedef struct {
    void *to[BATCH_ROW_DESTINATIONS];
    const void *from[PLAN_MAX_SOURCES];
    int weights[PLAN_MAX_SOURCES];
} fold_lists_t;

static fold_t fold_of(const rows_t *rows, const row_t *row, fold_lists_t *lists)
{
    assert(row->destinations.count > 0 && row->destinations.count <= BATCH_ROW_DESTINATIONS);
    assert(row->sources.count > 0 && row->sources.count <= PLAN_MAX_SOURCES);
    for (int i = 0; i < row->destinations.count; i++) {
        lists->to[i] = (void *)rows_address(rows, row, row->destinations.first + i);
    }
    for (int i = 0; i < row->sources.count; i++) {
        lists->from[i] = (const void *)rows_address(rows, row, row->sources.first + i);
        lists->weights[i] = rows->operands.items[row->sources.first + i].weight;
    }
    return (fold_t){row->bytes,         lists->to,    row->destinations.count, lists->from,
                    row->sources.count, row->divisor, lists->weights};
}

static void fold_rows_on_host(const pipeline_t *pipeline)
{
    ARRAY_FOR_EACH (row, pipeline->rows.rows) {
        fold_lists_t lists;
        const fold_t fold = fold_of(&pipeline->rows, row, &lists);
        host_fold(task_of(pipeline)->reduction, &fold);
    }
}

static bool queue_row(pipeline_t *pipeline, const row_t *row)
{
    fold_lists_t lists;
    const fold_t fold = fold_of(&pipeline->rows, row, &lists);
    if (row->follows && !stream_flush(pipeline->stream)) {
        return false;
    }
    if (row->is_remote) {
        assert(fold.destinations == 1 && fold.sources == 1);
        return stream_copy_remote(pipeline->stream, fold.to[0], fold.from[0], row->bytes);
    }
    return stream_fold(pipeline->stream, task_of(pipeline)->reduction, &fold);
}

static bool queue_rows(pipeline_t *pipeline)
{
    ARRAY_FOR_EACH (row, pipeline->rows.rows) {
        if (!queue_row(pipeline, row)) {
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
        } else if (!queue_row(pipeline, row)) {
            return false;
        }
    }
    return flush_flagged(pipeline, &batch);
}

static bool launch(pipeline_t *pipeline)
{
    bool is_queued = true;
    if (rows_are_for_host(&pipeline->rows, pipeline->layout)) {
        fold_rows_on_host(pipeline);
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
