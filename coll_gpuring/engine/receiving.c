/* Gives the messages and cells that have come for a task to its pipelines. */
#include "engine/execution.h"
#include "engine/shared_path.h"
#include "support/error.h"

static bool is_over(const task_t *task, const envelope_t *envelope)
{
    if (task_is_named_by(task, envelope)) {
        return envelope->iteration < task->iteration;
    }
    return envelope->iteration == 0 && envelope->sequence < team_oldest_call(task->team, envelope);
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
    const int peer = plan_find_peer(task->plan, rank);
    const int pipeline = pipeline_of(&task->pipelining, message->offer.tile);
    if (peer < 0 || pipeline >= execution->pipeline_count) {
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
        if (is_suspect(task, envelope) && !task->validate(task->context, envelope)) {
            return false;
        }
        if (task_is_named_by(task, envelope) && envelope->iteration == task->iteration) {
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
        const peer_t *member = task->team->peers[rank];
        const endpoint_t *endpoint = member->endpoint;
        if (member->ucx == UCX_CONNECTED && endpoint->status != UCS_OK) {
            return FAIL("the UCX connection to rank %d failed: %s", rank,
                        ucx.ucs_status_string(endpoint->status));
        }
    }
    return true;
}

static bool borrow_cells(execution_t *execution, bool *busy)
{
    arrivals_t *arrivals = &execution->workspace->arrivals;
    for (int i = 0; i < execution->task.plan->peer_count; i++) {
        const task_peer_t *peer = &arrivals->layout->peers[i];
        message_t *message = NULL;
        if (peer->carrier == CARRIER_SHARED && peer->inbound_bytes > 0 &&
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

bool execution_receive(execution_t *execution, bool *busy)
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
    if (execution->state != EXECUTION_RUNNING) {
        return true;
    }
    /* All peers have arrived, so any other arrival shows a mistake. */
    if (!arrivals_look(&execution->workspace->arrivals, busy)) {
        return false;
    }
    return borrow_cells(execution, busy);
}
