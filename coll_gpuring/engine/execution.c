#include "engine/execution.h"

#include <assert.h>

#include "engine/cycle.h"
#include "engine/paths.h"
#include "engine/shared_path.h"
#include "support/error.h"

bool execution_start(execution_t *execution, const task_t *task, workspace_t *workspace)
{
    assert(task->team != NULL || task->plan->peer_count == 0);
    assert(task->pipelining.pipelines <= LENGTH(workspace->pipelines));
    /* No count of messages is this high, so the first turn looks at those that came early. */
    *execution = (execution_t){*task, workspace, .messages_seen = UINT64_MAX};
    if (!layout_create(&workspace->layout, &execution->task)) {
        return false;
    }
    if (!reservation_begin(&workspace->reservation, &workspace->layout)) {
        return false;
    }
    const int count = (int)MIN((size_t)task->pipelining.pipelines, task->tiling.tiles);
    while (execution->pipeline_count < count) {
        const int index = execution->pipeline_count++;
        if (!pipeline_begin(&workspace->pipelines[index], &workspace->reservation, index)) {
            return false;
        }
    }
    return true;
}

bool execution_uses(const execution_t *execution, carrier_t carrier)
{
    return execution->pipeline_count > 0 && paths_use(&execution->workspace->layout, carrier);
}

static bool is_over(const task_t *task, const envelope_t *envelope)
{
    if (task_is_named_by(task, envelope)) {
        return envelope->round < task->round;
    }
    return envelope->round == 0 && envelope->sequence < team_oldest_call(task->team, envelope);
}

static bool is_suspect(const task_t *task, const envelope_t *envelope)
{
    if (task_is_named_by(task, envelope)) {
        return memcmp(&envelope->signature, &task->signature, sizeof task->signature) != 0;
    }
    return is_over(task, envelope);
}

/* Consumes one of this task's messages. */
static bool accept_message(execution_t *execution, message_t *message)
{
    const task_t *task = &execution->task;
    const int rank = message->envelope.rank;
    const int partner = plan_find_peer(task->plan, rank);
    const int pipeline = pipeline_of(&task->pipelining, message->offer.tile);
    if (partner < 0 || pipeline >= execution->pipeline_count) {
        message_release(message);
        return fail_for_surplus(rank);
    }
    return pipeline_accept_offer(&execution->workspace->pipelines[pipeline], message);
}

/* Takes this task's messages out of the inbox. */
static bool deliver(execution_t *execution)
{
    const task_t *task = &execution->task;
    team_t *team = task->team;
    FOR_EACH_MESSAGE (message, &team->inbox) {
        const envelope_t *envelope = &message->envelope;
        if (is_suspect(task, envelope) && !task->vet(task->context, envelope)) {
            return false;
        }
        if (task_is_named_by(task, envelope) && envelope->round == task->round) {
            TAILQ_REMOVE(&team->inbox, message, link);
            if (!accept_message(execution, message)) {
                return false;
            }
        }
    }
    execution->messages_seen = team->messages_received;
    return true;
}

static bool check_peers(const task_t *task)
{
    for (int i = 0; task->team->worker->has_broken_endpoints && i < task->plan->peer_count; i++) {
        const int rank = task->plan->peers[i];
        const peer_t *peer = task->team->peers[rank];
        const endpoint_t *endpoint = peer->endpoint;
        if (peer->ucx == UCX_CONNECTED && endpoint->status != UCS_OK) {
            return FAIL("the UCX connection to rank %d failed: %s", rank,
                        ucs_status_string(endpoint->status));
        }
    }
    return true;
}

static bool borrow_cells(execution_t *execution, bool *busy)
{
    arrivals_t *arrivals = &execution->workspace->reservation.arrivals;
    for (int i = 0; i < execution->task.plan->peer_count; i++) {
        const partner_t *partner = &arrivals->layout->partners[i];
        message_t *message = NULL;
        if (partner->carrier == CARRIER_SHARED && partner->inbound_bytes > 0 &&
            !shared_path_receive(arrivals, i, &message)) {
            return false;
        }
        *busy |= message != NULL;
        if (message != NULL && !accept_message(execution, message)) {
            return false;
        }
    }
    return true;
}

static bool receive(execution_t *execution, bool *busy)
{
    const task_t *task = &execution->task;
    if (task->team == NULL) {
        return true;
    }
    const bool has_news = execution->messages_seen != task->team->messages_received;
    *busy |= has_news;
    if (!check_peers(task)) {
        return false;
    }
    if (has_news && !deliver(execution)) {
        return false;
    }
    if (!execution->has_begun) {
        return true;
    }
    /* All partners have arrived, so any other arrival shows a mistake. */
    return arrivals_look(&execution->workspace->reservation.arrivals, busy) &&
           borrow_cells(execution, busy);
}

static bool poll_loads(execution_t *execution, bool *busy)
{
    bool have_finished = true;
    for (int i = 0; !execution->is_loaded && i < LENGTH(execution->task.loads); i++) {
        bool has_finished = true;
        if (execution->task.loads[i] != NULL &&
            !stream_poll(execution->task.loads[i], &has_finished)) {
            return false;
        }
        have_finished &= has_finished;
    }
    *busy |= have_finished && !execution->is_loaded;
    execution->is_loaded = have_finished;
    return true;
}

/* Then its launches can be queued behind the loads. The carriers and the host follow no stream. */
static bool only_kernels_use_buffers(const execution_t *execution)
{
    const task_t *task = &execution->task;
    return task->gpu != NULL && !task->buffers[BUFFER_INPUT].foreign &&
           !task->buffers[BUFFER_OUTPUT].foreign &&
           paths_are_all_mapped(&execution->workspace->layout);
}

static bool follow_loads(const execution_t *execution, stream_t *stream)
{
    stream_t *const *loads = execution->task.loads;
    return (loads[0] == NULL || stream_follow(stream, loads[0])) &&
           (loads[1] == NULL || loads[1] == loads[0] || stream_follow(stream, loads[1]));
}

/* Once the paths are known. */
static bool begin_pipelines(execution_t *execution)
{
    execution->has_begun = true;
    for (int i = 0; !execution->is_loaded && i < execution->pipeline_count; i++) {
        if (!follow_loads(execution, execution->workspace->pipelines[i].stream)) {
            return false;
        }
    }
    if (!execution->task.one_launch) {
        return true;
    }
    execution->why_in_cycles = reservation_why_in_cycles(&execution->workspace->reservation);
    return execution->why_in_cycles != NULL ||
           one_launch_begin(&execution->workspace->pipelines[0]);
}

static bool advance(execution_t *execution, bool urgent, bool *busy)
{
    reservation_t *reservation = &execution->workspace->reservation;
    if (!receive(execution, busy) || !reservation_progress(reservation, urgent, busy) ||
        !poll_loads(execution, busy)) {
        return false;
    }
    if (!reservation_is_complete(reservation) ||
        (!execution->is_loaded && !only_kernels_use_buffers(execution))) {
        return true;
    }
    if (!execution->has_begun && !begin_pipelines(execution)) {
        return false;
    }
    bool is_complete = execution->is_loaded;
    for (int i = 0; i < execution->pipeline_count; i++) {
        if (!pipeline_progress(&execution->workspace->pipelines[i], busy)) {
            return false;
        }
        is_complete &= pipeline_is_complete(&execution->workspace->pipelines[i]);
    }
    if (!is_complete || paths_await_verdict(reservation->layout)) {
        return true;
    }
    execution->paths = paths_note(reservation->layout, &execution->obstacle);
    execution->overflows = reservation_overflows(reservation) ? execution->task.tiling.tiles : 0;
    execution->stalls = execution->task.one_launch ? execution->workspace->pipelines[0].stalls : 0;
    execution->is_complete = true;
    return true;
}

bool execution_progress(execution_t *execution, bool urgent, bool *busy)
{
    bool has_advanced = false;
    if (!advance(execution, urgent, &has_advanced)) {
        return false;
    }
    *busy |= has_advanced;
    for (int i = 0; !has_advanced && i < execution->pipeline_count; i++) {
        if (!pipeline_rest(&execution->workspace->pipelines[i])) {
            return false;
        }
    }
    return true;
}

void execution_mark_awaited(const execution_t *execution, bool *awaited)
{
    if (!reservation_is_complete(&execution->workspace->reservation)) {
        reservation_mark_awaited(&execution->workspace->reservation, awaited);
        return;
    }
    for (int i = 0; i < execution->pipeline_count; i++) {
        pipeline_mark_awaited(&execution->workspace->pipelines[i], awaited);
    }
}

bool execution_wind_down(execution_t *execution, bool is_late)
{
    bool may_end = true;
    for (int i = 0; i < execution->pipeline_count; i++) {
        pipeline_t *pipeline = &execution->workspace->pipelines[i];
        may_end &= pipeline_wind_down(pipeline) || (is_late && !pipeline_uses_buffers(pipeline));
    }
    return may_end;
}

void execution_end(execution_t *execution)
{
    for (int i = 0; i < execution->pipeline_count; i++) {
        pipeline_end_task(&execution->workspace->pipelines[i]);
    }
    reservation_end(&execution->workspace->reservation, !execution->is_complete);
}
