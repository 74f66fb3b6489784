#include "engine/pipeline.h"

#include <assert.h>
#include <inttypes.h>

#include "engine/messages.h"
#include "engine/shared_path.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

bool pipeline_begin(pipeline_t *pipeline, reservation_t *reservation, arrivals_t *arrivals,
                    int index)
{
    const task_t *task = reservation->layout->task;
    const plan_t *plan = task->plan;
    *pipeline = (pipeline_t){reservation,
                             arrivals,
                             reservation->layout,
                             index,
                             .work = pipeline->work,
                             .lists = pipeline->lists,
                             .rows = pipeline->rows,
                             .signals = pipeline->signals,
                             .one_launch_memory = pipeline->one_launch_memory};
    pipeline->work.count = pipeline->signals.missing = 0;
    pipeline->cycle = plan->steps.first;
    pipeline->end = pipeline_end(&task->pipelining, plan, &task->tiling, index);
    TAILQ_INIT(&pipeline->offers);
    TAILQ_INIT(&pipeline->held);
    transfers_init(&pipeline->transfers);

    const size_t ops = (size_t)plan->op_count * sizeof *pipeline->ops;
    const size_t edges = (size_t)plan->edge_count * sizeof *pipeline->missing;
    const size_t queues = (size_t)plan->peer_count * sizeof *pipeline->to_cells;
    pipeline->ops = reuse(&pipeline->lists, 1, ops + edges + queues);
    if (pipeline->ops == NULL) {
        return false;
    }
    pipeline->missing = (size_t *)(pipeline->ops + plan->op_count);
    pipeline->to_cells = (transfer_queue_t *)(pipeline->missing + plan->edge_count);
    for (int i = 0; i < plan->peer_count; i++) {
        TAILQ_INIT(&pipeline->to_cells[i]);
    }
    if (task->gpu == NULL) {
        return true;
    }
    pipeline->stream = stream_acquire(task->gpu);
    if (pipeline->stream == NULL) {
        return false;
    }
    return signals_create(&pipeline->signals, plan);
}

bool pipeline_wind_down(pipeline_t *pipeline)
{
    messages_discard(&pipeline->offers);
    shared_path_cancel(pipeline);
    for (transfer_t *transfer;
         (transfer = transfers_take_finished(&pipeline->transfers)) != NULL;) {
        transfer_destroy(transfer);
    }
    return TAILQ_EMPTY(&pipeline->transfers.under_way);
}

void pipeline_end_task(pipeline_t *pipeline)
{
    if (pipeline->stream != NULL) {
        stream_release(pipeline->stream);
    }
    one_launch_end(pipeline->one_launch);
    messages_discard(&pipeline->held);
    if (!pipeline_wind_down(pipeline)) {
        transfers_abandon(&pipeline->transfers, pipeline->reservation->lease);
    }

    for (int i = 0; pipeline->ops != NULL && i < task_of(pipeline)->plan->op_count; i++) {
        free(pipeline->ops[i].operands);
    }
}

void pipeline_release(pipeline_t *pipeline)
{
    free(pipeline->lists.memory);
    free(pipeline->one_launch_memory.memory);
    free(pipeline->work.items);
    signals_release(&pipeline->signals);
    rows_release(&pipeline->rows);
}

bool pipeline_accept_offer(pipeline_t *pipeline, message_t *message)
{
    TAILQ_INSERT_TAIL(&pipeline->offers, message, link);
    pipeline->has_news = true;
    message->edge = messages_find_edge(pipeline, message);
    return message->edge >= 0;
}

static string_t describe_cycle(const pipeline_t *pipeline)
{
    return string_of("sequence number %" PRIu64 ", pipeline %d, cycle %" PRId64,
                     task_of(pipeline)->sequence, pipeline->index, pipeline->cycle);
}

static void log_work(const pipeline_t *pipeline)
{
    ARRAY_FOR_EACH (work, pipeline->work) {
        const op_t *op = &task_of(pipeline)->plan->ops[work->op];
        log_line("%s: step %d of tile %zu combines %s; sources: %d", describe_cycle(pipeline).text,
                 op->step, work->tile, format_bytes((double)work->bytes).text, op->edges.count);
    }
}

static bool open_cycle(pipeline_t *pipeline)
{
    assert(pipeline->state == CYCLE_CLOSED && pipeline->cycle < pipeline->end);
    const task_t *task = task_of(pipeline);
    if (!cycle_list_work(&task->pipelining, task->plan, &task->tiling, pipeline->index,
                         pipeline->cycle, &pipeline->work)) {
        return false;
    }
    ARRAY_FOR_EACH (work, pipeline->work) {
        pipeline->ops[work->op].work = work;
        const slice_t sources = task->plan->ops[work->op].edges;
        for (int edge = sources.first; edge < sources.first + sources.count; edge++) {
            if (task->plan->edges[edge].peer != PEER_SELF &&
                !layout_is_mapped(pipeline->layout, edge)) {
                pipeline->missing[edge] = work->bytes;
                pipeline->missing_bytes += work->bytes;
                shared_path_invite(pipeline, task->plan->edges[edge].peer_index);
            }
        }
    }
    if (log_is_on(VERBOSE_STEPS)) {
        log_work(pipeline);
    }
    pipeline->state = CYCLE_OPEN;
    pipeline->has_news = true;
    return true;
}

static void close_cycle(pipeline_t *pipeline)
{
    assert(pipeline->missing_bytes == 0);
    ARRAY_FOR_EACH (work, pipeline->work) {
        pipeline->ops[work->op].work = NULL;
    }
    LOG(VERBOSE_STEPS, "%s: done", describe_cycle(pipeline).text);
    pipeline->state = CYCLE_CLOSED;
    pipeline->cycle++;
}

/* Sets `finished` at the end of a cycle. */
static bool take_turn(pipeline_t *pipeline, const cycle_runner_t *runner, bool *busy,
                      bool *finished)
{
    if (!shared_path_send(pipeline, busy) || !messages_collect(pipeline, runner, busy)) {
        return false;
    }
    if (pipeline->state == CYCLE_CLOSED) {
        if (pipeline->cycle == pipeline->end || pipeline->sends[pipeline->cycle % 2] > 0) {
            return true;
        }
        *busy = true;
        if (!open_cycle(pipeline) || !pipeline_repack(pipeline, PACK) || !runner->open(pipeline)) {
            return false;
        }
    }
    if (pipeline->has_news && !messages_fetch(pipeline, runner, busy)) {
        return false;
    }
    return runner->advance(pipeline, busy, finished);
}

static const cycle_runner_t *runner_of(const pipeline_t *pipeline)
{
    if (pipeline->stream == NULL) {
        return &cycle_on_host;
    }
    return pipeline->one_launch != NULL ? &cycle_in_one_launch : &cycle_on_gpu;
}

bool pipeline_progress(pipeline_t *pipeline, bool *busy)
{
    const cycle_runner_t *runner = runner_of(pipeline);
    bool finished;
    do {
        finished = false;
        if (!take_turn(pipeline, runner, busy, &finished)) {
            return false;
        }
        if (finished) {
            close_cycle(pipeline);
            *busy = true;
        }
    } while (finished || (pipeline->state != CYCLE_CLOSED && pipeline->has_news) ||
             !TAILQ_EMPTY(&pipeline->transfers.finished));
    return true;
}

bool pipeline_rest(pipeline_t *pipeline)
{
    FOR_EACH_MESSAGE (message, &pipeline->offers) {
        const bool is_in_cell =
            message->carrier == CARRIER_SHARED && message->place == DATA_IN_CARRIER;
        if (is_in_cell && !message_leave_cell(message)) {
            return false;
        }
    }
    const cycle_runner_t *runner = runner_of(pipeline);
    if (runner->rest == NULL) {
        return true;
    }
    return runner->rest(pipeline);
}

bool pipeline_uses_buffers(const pipeline_t *pipeline)
{
    const transfer_t *transfer;
    TAILQ_FOREACH (transfer, &pipeline->transfers.under_way, link) {
        if (!transfer->region.is_ours) {
            return true;
        }
    }
    return false;
}

void pipeline_mark_awaited(const pipeline_t *pipeline, bool *awaited)
{
    const plan_t *plan = task_of(pipeline)->plan;
    for (int i = 0; i < plan->edge_count; i++) {
        if (pipeline->missing[i] > 0) {
            awaited[plan->edges[i].peer] = true;
        }
    }
    for (int i = 0; pipeline->signals.missing > 0 && i < plan->peer_count; i++) {
        awaited[plan->peers[i]] |= signals_await(&pipeline->signals, i);
    }
    const transfer_t *transfer;
    TAILQ_FOREACH (transfer, &pipeline->transfers.under_way, link) {
        awaited[plan->edges[transfer->edge].peer] = true;
    }
}
