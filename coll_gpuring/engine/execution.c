#include "engine/execution.h"

#include <assert.h>
#include <sched.h>

#include "support/clock.h"
#include "support/error.h"

enum {
    DRAIN_SECONDS = 5
};

bool execution_start(execution_t *execution, const task_t *task)
{
    assert(task->team != NULL || task->plan->peer_count == 0);
    /* No count of messages is this high, so the first turn looks at those that came early. */
    *execution = (execution_t){.task = *task, .messages_seen = UINT64_MAX};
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
    if (envelope->call == task->call) {
        return envelope->round < task->round;
    }
    return envelope->round == 0 && envelope->call < task->team->oldest_call;
}

static bool is_suspect(const task_t *task, const envelope_t *envelope)
{
    if (envelope->call == task->call) {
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
        message_release(message, NULL);
        return FAIL("rank %d sent more data than this call has: do its counts differ?", rank);
    }

    if (!message_is_notice(message)) {
        if (message->offer.from_host) {
            reservation_note_host(&execution->reservation, partner);
        }
        return pipeline_accept_offer(&execution->pipelines[pipeline], message);
    }
    bool ok = true;
    if (message->kind == MESSAGE_SIGNAL) {
        assert(task->gpu != NULL); /* the host has no window, and writes to none */
        signals_accept(&execution->pipelines[pipeline].signals, partner, message->signal.cycles);
    } else {
        ok = reservation_accept(&execution->reservation, partner, &message->arrival);
    }
    return message_release(message, NULL) && ok;
}

/* Takes this task's messages out of the inbox, and the notices of calls that are over. */
static bool deliver(execution_t *execution)
{
    const task_t *task = &execution->task;
    team_t *team = task->team;
    execution->messages_seen = team->messages_received;
    for (message_t *message = TAILQ_FIRST(&team->inbox), *next; message != NULL; message = next) {
        next = TAILQ_NEXT(message, link);
        const envelope_t *envelope = &message->envelope;
        if (message_is_notice(message) && is_over(task, envelope)) {
            TAILQ_REMOVE(&team->inbox, message, link);
            message_release(message, NULL);
            continue;
        }
        if (is_suspect(task, envelope) && !task->vet(task->context, envelope)) {
            return false;
        }
        if (envelope->call == task->call && envelope->round == task->round) {
            TAILQ_REMOVE(&team->inbox, message, link);
            if (!accept_message(execution, message)) {
                return false;
            }
        }
    }
    return true;
}

static bool check_peers(const task_t *task)
{
    if (!team_check(task->team, task->call, task->round)) {
        return false;
    }
    for (int i = 0; worker_has_failures() && i < task->plan->peer_count; i++) {
        const int rank = task->plan->peers[i];
        const endpoint_t *endpoint = task->team->peers[rank].endpoint;
        const ucs_status_t failure = endpoint != NULL ? endpoint->failure : UCS_OK;
        if (failure != UCS_OK) {
            return FAIL("the UCX connection to rank %d failed: %s", rank,
                        ucs_status_string(failure));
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
    return transport_progress(busy) && check_peers(task) &&
           (execution->messages_seen == task->team->messages_received || deliver(execution));
}

/* What was just read may be no longer the data, if its sender has failed and returned. */
static bool confirm(const task_t *task)
{
    bool busy = false;
    return task->team == NULL ||
           (transport_progress(&busy) && team_check(task->team, task->call, task->round));
}

bool execution_progress(execution_t *execution, bool urgent, bool *busy)
{
    reservation_t *reservation = &execution->reservation;
    if (!receive(execution, busy) || !reservation_progress(reservation, urgent, busy)) {
        return false;
    }
    if (!reservation_is_complete(reservation)) {
        return true;
    }
    bool is_complete = true;
    for (int i = 0; i < execution->pipeline_count; i++) {
        if (!pipeline_progress(&execution->pipelines[i], busy)) {
            return false;
        }
        is_complete &= pipeline_is_complete(&execution->pipelines[i]);
    }
    if (!is_complete) {
        return true;
    }
    execution->paths = reservation_note_paths(reservation);
    execution->overflows = reservation_overflows(reservation) ? execution->task.tiling.tiles : 0;
    execution->is_complete = confirm(&execution->task);
    return execution->is_complete;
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

static bool is_fetching(const execution_t *execution)
{
    for (int i = 0; i < execution->pipeline_count; i++) {
        if (pipeline_is_fetching(&execution->pipelines[i])) {
            return true;
        }
    }
    return false;
}

/* UCX cannot cancel a transfer. A fetch needs nothing more from its sender's plan, so it ends. */
static bool await_fetches(const execution_t *execution)
{
    const double deadline = clock_seconds() + DRAIN_SECONDS;
    while (is_fetching(execution) && clock_seconds() < deadline) {
        bool busy = false;
        transport_progress(&busy);
        sched_yield();
    }
    return !is_fetching(execution);
}

bool execution_end(execution_t *execution)
{
    const bool drained = execution->is_complete || await_fetches(execution);
    bool has_orphans = false;
    for (int i = 0; i < execution->pipeline_count; i++) {
        has_orphans |= !pipeline_destroy(&execution->pipelines[i]);
    }
    free(execution->pipelines);
    reservation_release(&execution->reservation, !execution->is_complete, has_orphans);
    layout_release(&execution->layout);
    return drained;
}
