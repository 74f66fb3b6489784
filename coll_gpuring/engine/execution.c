#include "engine/execution.h"

#include <assert.h>

#include "engine/cycle.h"
#include "support/error.h"

bool execution_start(execution_t *execution, const task_t *task)
{
    assert(task->team != NULL || task->plan->peer_count == 0);
    /* No count of messages is this high, so the first turn looks at those that came early. */
    *execution = (execution_t){.task = *task, .messages_seen = UINT64_MAX};
    if (task->team != NULL) {
        task->team->tasks_running++;
    }
    if (!layout_create(&execution->layout, &execution->task) ||
        !reservation_begin(&execution->reservation, &execution->layout)) {
        return false;
    }
    const int count = (int)MIN((size_t)task->pipelining.pipelines, task->tiling.tiles);
    execution->pipelines = allocate((size_t)count, sizeof *execution->pipelines);
    bool ok = execution->pipelines != NULL;
    while (ok && execution->pipeline_count < count) {
        const int index = execution->pipeline_count++;
        ok = pipeline_create(&execution->pipelines[index], &execution->reservation, index);
    }
    return ok;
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
    int pipeline = 0;
    if (message->kind == MESSAGE_SIGNAL) {
        pipeline = (int)message->signal.pipeline;
    } else if (message->kind != MESSAGE_ARRIVAL) {
        pipeline = pipeline_of(&task->pipelining, message->offer.tile);
    }
    if (partner < 0 || pipeline >= execution->pipeline_count) {
        message_release(message);
        return FAIL("rank %d sent more data than this call has: do its counts differ?", rank);
    }

    if (!message_is_control(message)) {
        if (message->offer.from_host) {
            reservation_note_host(&execution->reservation, partner);
        }
        return pipeline_accept_offer(&execution->pipelines[pipeline], message);
    }
    bool ok = true;
    if (message->kind == MESSAGE_SIGNAL) {
        assert(task->gpu != NULL); /* the host has no window, and writes to none */
        signals_t *signals = &execution->pipelines[pipeline].signals;
        signals_accept(signals, partner, message->signal.cycles);
        signals->partner_has_stalled |= message->signal.has_stalled;
    } else {
        ok = reservation_accept(&execution->reservation, partner, &message->arrival);
    }
    return message_release(message) && ok;
}

/* Takes this task's messages out of the inbox, and the control messages of calls that are over. */
static bool deliver(execution_t *execution)
{
    const task_t *task = &execution->task;
    team_t *team = task->team;
    FOR_EACH_MESSAGE (message, &team->inbox) {
        const envelope_t *envelope = &message->envelope;
        if (message_is_control(message) && is_over(task, envelope)) {
            message_discard(&team->inbox, message);
            continue;
        }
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
        if (endpoint != NULL && peer->relay == NULL && endpoint->status != UCS_OK) {
            return FAIL("the UCX connection to rank %d failed: %s", rank,
                        ucs_status_string(endpoint->status));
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
    return check_peers(task) && (!has_news || deliver(execution));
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

/* Then its launches can be queued behind the loads. UCX and the host follow no stream. */
static bool only_kernels_use_buffers(const execution_t *execution)
{
    const task_t *task = &execution->task;
    bool are_kernels =
        !task->buffers[BUFFER_INPUT].foreign && !task->buffers[BUFFER_OUTPUT].foreign;
    for (int i = 0; i < task->plan->peer_count; i++) {
        are_kernels &= partner_is_all_mapped(&execution->layout.partners[i]);
    }
    return are_kernels;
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
        if (!follow_loads(execution, execution->pipelines[i].stream)) {
            return false;
        }
    }
    if (!execution->task.one_launch) {
        return true;
    }
    execution->why_in_cycles = reservation_why_in_cycles(&execution->reservation);
    return execution->why_in_cycles != NULL || one_launch_create(&execution->pipelines[0]);
}

bool execution_progress(execution_t *execution, bool urgent, bool *busy)
{
    reservation_t *reservation = &execution->reservation;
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
        if (!pipeline_progress(&execution->pipelines[i], busy)) {
            return false;
        }
        is_complete &= pipeline_is_complete(&execution->pipelines[i]);
    }
    if (!is_complete) {
        return true;
    }
    execution->paths = reservation_note_paths(reservation, &execution->obstacle);
    execution->overflows = reservation_overflows(reservation) ? execution->task.tiling.tiles : 0;
    execution->stalls = execution->task.one_launch ? execution->pipelines[0].stalls : 0;
    execution->is_complete = true;
    return true;
}

void execution_mark_awaited(const execution_t *execution, bool *awaited)
{
    if (!reservation_is_complete(&execution->reservation)) {
        reservation_mark_awaited(&execution->reservation, awaited);
        return;
    }
    for (int i = 0; i < execution->pipeline_count; i++) {
        pipeline_mark_awaited(&execution->pipelines[i], awaited);
    }
}

bool execution_wind_down(execution_t *execution, bool is_late)
{
    bool may_end = true;
    for (int i = 0; i < execution->pipeline_count; i++) {
        pipeline_t *pipeline = &execution->pipelines[i];
        may_end &= pipeline_wind_down(pipeline) || (is_late && !pipeline_uses_buffers(pipeline));
    }
    return may_end;
}

void execution_end(execution_t *execution)
{
    for (int i = 0; i < execution->pipeline_count; i++) {
        pipeline_destroy(&execution->pipelines[i]);
    }
    free(execution->pipelines);
    reservation_release(&execution->reservation, !execution->is_complete);
    layout_release(&execution->layout);
    if (execution->task.team != NULL) {
        execution->task.team->tasks_running--;
    }
}
