/* A cycle on a GPU: wait for the peers' signals and messages, launch, and then signal and send. */
#include <assert.h>

#include "cuda/batch.h"
#include "engine/messages.h"

/* The rows are made now, while the peers' data is still on its way. */
static bool open_cycle(pipeline_t *pipeline)
{
    return signals_open_cycle(&pipeline->signals, pipeline->layout, pipeline->cycle,
                              &pipeline->work) &&
           rows_make(&pipeline->rows, pipeline->layout, &pipeline->work);
}

static bool land(pipeline_t *pipeline, int edge, portion_t portion, message_t *eager)
{
    if (eager == NULL) {
        return true;
    }
    const size_t tile = work_of_edge(pipeline, edge)->tile;
    char *place = (char *)layout_edge_address(pipeline->layout, edge, tile) + portion.offset;
    if (pipeline->layout->edges[edge].area == AREA_PINNED) {
        memcpy(place, eager->payload, portion.bytes);
        return message_release(eager);
    }
    TAILQ_INSERT_TAIL(&pipeline->copying, eager, link);
    return stream_copy(pipeline->stream, place, eager->payload, portion.bytes);
}

static bool queue_row(pipeline_t *pipeline, const row_t *row)
{
    const uintptr_t *addresses = pipeline->rows.addresses.items;
    void *to[BATCH_ROW_DESTINATIONS];
    const void *from[PLAN_MAX_SOURCES];
    assert(row->destinations.count > 0 && row->destinations.count <= BATCH_ROW_DESTINATIONS);
    assert(row->sources.count > 0 && row->sources.count <= PLAN_MAX_SOURCES);
    for (int i = 0; i < row->destinations.count; i++) {
        to[i] = (void *)(addresses[row->destinations.first + i] + row->offset);
    }
    for (int i = 0; i < row->sources.count; i++) {
        from[i] = (const void *)(addresses[row->sources.first + i] + row->offset);
    }
    if (row->follows && !stream_flush(pipeline->stream)) {
        return false;
    }
    if (row->is_far) {
        assert(row->destinations.count == 1 && row->sources.count == 1);
        return stream_copy_far(pipeline->stream, to[0], from[0], row->bytes);
    }
    const fold_t fold = {row->bytes, to, row->destinations.count, from, row->sources.count};
    return stream_fold(pipeline->stream, task_of(pipeline)->reduction, &fold);
}

static bool launch(pipeline_t *pipeline)
{
    ARRAY_FOR_EACH (row, pipeline->rows.rows) {
        if (!queue_row(pipeline, row)) {
            return false;
        }
    }
    return pipeline_repack(pipeline, UNPACK) && stream_submit(pipeline->stream);
}

/* Only now has the launch's data reached the peers, and may UCX, whose streams are its own, read
 * it. */
static bool pass_on(pipeline_t *pipeline)
{
    const task_t *task = task_of(pipeline);
    bool ok = true;
    for (int i = 0; ok && i < pipeline->signals.owed.count; i++) {
        const partner_t *partner = &pipeline->layout->partners[pipeline->signals.owed.items[i]];
        const envelope_t envelope = envelope_for(task, partner);
        ok = signal_send(peer_of(task, partner), &envelope,
                         (signal_t){pipeline->index, pipeline->cycle + 1});
    }
    ARRAY_FOR_EACH (work, pipeline->work) {
        ok = ok && messages_send(pipeline, work, (portion_t){0, work->bytes});
    }
    messages_discard(&pipeline->copying);
    return ok;
}

static bool advance(pipeline_t *pipeline, bool *busy, bool *finished)
{
    if (!pipeline->is_launched) {
        if (pipeline->missing_bytes > 0 || pipeline->signals.missing > 0) {
            return true;
        }
        pipeline->is_launched = *busy = true;
        return launch(pipeline);
    }
    if (!stream_poll(pipeline->stream, finished)) {
        return false;
    }
    pipeline->is_launched = !*finished;
    return !*finished || pass_on(pipeline);
}

const cycle_runner_t cycle_on_gpu = {open_cycle, land, advance};
