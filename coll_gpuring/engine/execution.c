#include "engine/execution.h"

#include <assert.h>

#include "engine/cycle.h"
#include "engine/paths.h"

bool execution_start(execution_t *execution, const task_t *task, workspace_t *workspace)
{
    assert(execution->state == EXECUTION_IDLE);
    assert(task->team != NULL || task->plan->peer_count == 0);
    assert(task->pipelining.pipelines <= LENGTH(workspace->pipelines));
    /* No count of messages is this high, so the first poll looks at those that came early. */
    *execution =
        (execution_t){EXECUTION_WANTS_MEMORY, *task, workspace, .messages_seen = UINT64_MAX};
    layout_t *layout = &workspace->layout;
    reservation_t *reservation = &workspace->reservation;
    if (!layout_create(layout, &execution->task) || !reservation_begin(reservation, layout) ||
        !arrivals_begin(&workspace->arrivals, layout, reservation->lease)) {
        return false;
    }
    if (task->is_fixed) {
        paths_assume_mapped(layout);
        layout_place(layout);
        return true;
    }
    if (!paths_choose(&workspace->arrivals, &execution->paths_changed)) {
        return false;
    }
    layout_place(layout);
    execution->paths_changed = false;
    const int count = (int)MIN((size_t)task->pipelining.pipelines, task->tiling.tiles);
    while (execution->pipeline_count < count) {
        const int index = execution->pipeline_count++;
        if (!pipeline_begin(&workspace->pipelines[index], reservation, &workspace->arrivals,
                            index)) {
            return false;
        }
    }
    return true;
}

bool execution_uses(const execution_t *execution, carrier_t carrier)
{
    return execution->state != EXECUTION_IDLE && execution->pipeline_count > 0 &&
           paths_use(&execution->workspace->layout, carrier);
}

static bool is_loaded(const task_t *task)
{
    return task->loads[0] == NULL && task->loads[1] == NULL;
}

static bool take_memory_and_arrive(execution_t *execution, bool urgent)
{
    /* The peers launch when they see the arrival, and their kernels would wait for the load. */
    if (execution->task.one_launch && !is_loaded(&execution->task)) {
        return true;
    }
    bool taken;
    if (!reservation_take(&execution->workspace->reservation, true, urgent, &taken)) {
        return false;
    }
    if (!taken) {
        return true;
    }
    execution->state = EXECUTION_AWAITS_PEERS;
    return arrivals_post(&execution->workspace->arrivals);
}

static bool await_peers(execution_t *execution, bool *busy)
{
    workspace_t *workspace = execution->workspace;
    bool have_arrived;
    if (!arrivals_look(&workspace->arrivals, busy) ||
        !arrivals_settle(&workspace->arrivals, &have_arrived)) {
        return false;
    }
    if (!have_arrived) {
        return true;
    }
    if (execution->task.is_fixed) {
        execution->state = EXECUTION_COMPLETE;
        return true;
    }
    if (!paths_choose(&workspace->arrivals, &execution->paths_changed)) {
        return false;
    }
    FOR_EACH_PEER (peer, &workspace->layout) {
        if (paths_await_ucx(peer)) {
            return true;
        }
    }
    execution->state = EXECUTION_AWAITS_INPUT;
    if (execution->paths_changed) {
        reservation_return_slots(&workspace->reservation);
        layout_place(&workspace->layout);
        execution->state = EXECUTION_WANTS_MORE_MEMORY;
    }
    return true;
}

static bool take_more_memory(execution_t *execution, bool urgent)
{
    bool taken;
    if (!reservation_take(&execution->workspace->reservation, false, urgent, &taken)) {
        return false;
    }
    if (taken) {
        execution->state = EXECUTION_AWAITS_INPUT;
    }
    return true;
}

/* Forgets the loads that have finished. */
static bool poll_loads(task_t *task, bool *busy)
{
    for (int i = 0; i < LENGTH(task->loads); i++) {
        bool has_finished = false;
        if (task->loads[i] != NULL && !stream_poll(task->loads[i], &has_finished)) {
            return false;
        }
        if (has_finished) {
            task->loads[i] = NULL;
            *busy = true;
        }
    }
    return true;
}

/*
 * The one load that has yet to finish, if the pipelines can be queued behind it; otherwise NULL.
 * Only kernels can: the carriers and the host follow no stream.
 */
static const stream_t *load_to_follow(const execution_t *execution)
{
    const task_t *task = &execution->task;
    if (task->gpu == NULL || task->buffers[BUFFER_INPUT].inaccessible ||
        task->buffers[BUFFER_OUTPUT].inaccessible ||
        !paths_are_all_mapped(&execution->workspace->layout)) {
        return NULL;
    }
    if (task->loads[0] != NULL && task->loads[1] != NULL) {
        return NULL;
    }
    const stream_t *load = task->loads[0] != NULL ? task->loads[0] : task->loads[1];
    return load != NULL && stream_can_lead(load, task->gpu) ? load : NULL;
}

static bool begin_pipelines(execution_t *execution)
{
    const task_t *task = &execution->task;
    workspace_t *workspace = execution->workspace;
    const stream_t *load = load_to_follow(execution);
    if (load == NULL && !is_loaded(task)) {
        return true;
    }
    execution->state = EXECUTION_RUNNING;
    reservation_register(&workspace->reservation);
    for (int i = 0; task->gpu != NULL && i < execution->pipeline_count; i++) {
        stream_t *stream = workspace->pipelines[i].stream;
        stream_limit_blocks(stream, layout_most_blocks(&workspace->layout));
        if (load != NULL) {
            stream_follow(stream, load);
        }
    }
    if (!task->one_launch) {
        return true;
    }
    execution->why_in_cycles = one_launch_obstacle(&workspace->layout);
    if (execution->why_in_cycles != NULL) {
        return true;
    }
    return one_launch_begin(&workspace->pipelines[0]);
}

static bool run_pipelines(execution_t *execution, bool *busy)
{
    workspace_t *workspace = execution->workspace;
    bool is_complete = is_loaded(&execution->task);
    for (int i = 0; i < execution->pipeline_count; i++) {
        if (!pipeline_progress(&workspace->pipelines[i], busy)) {
            return false;
        }
        is_complete &= pipeline_is_complete(&workspace->pipelines[i]);
    }
    if (!is_complete || paths_await_verdict(&workspace->layout)) {
        return true;
    }
    execution->paths = paths_note(&workspace->layout, &execution->obstacle);
    if (reservation_overflows(&workspace->reservation)) {
        execution->overflows = execution->task.tiling.tiles;
    }
    if (execution->task.one_launch) {
        execution->stalls = workspace->pipelines[0].stalls;
    }
    execution->state = EXECUTION_COMPLETE;
    return true;
}

/* Does the work of the present state, which sets the next one when it is done. */
static bool take_step(execution_t *execution, bool urgent, bool *busy)
{
    switch (execution->state) {
    case EXECUTION_WANTS_MEMORY:
        return take_memory_and_arrive(execution, urgent);
    case EXECUTION_AWAITS_PEERS:
        return await_peers(execution, busy);
    case EXECUTION_WANTS_MORE_MEMORY:
        return take_more_memory(execution, urgent);
    case EXECUTION_AWAITS_INPUT:
        return begin_pipelines(execution);
    default:
        assert(execution->state == EXECUTION_RUNNING);
        return run_pipelines(execution, busy);
    }
}

bool execution_progress(execution_t *execution, bool urgent, bool *busy)
{
    bool has_advanced = false;
    if (!execution_receive(execution, &has_advanced) ||
        !poll_loads(&execution->task, &has_advanced)) {
        return false;
    }
    while (execution->state != EXECUTION_COMPLETE) {
        const execution_state_t state = execution->state;
        if (!take_step(execution, urgent, &has_advanced)) {
            return false;
        }
        if (execution->state == state) {
            break;
        }
        has_advanced = true;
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
    const workspace_t *workspace = execution->workspace;
    const plan_t *plan = execution->task.plan;
    for (int i = 0; i < plan->peer_count; i++) {
        awaited[plan->peers[i]] |=
            arrivals_await(&workspace->arrivals, i) || paths_await_ucx(&workspace->layout.peers[i]);
    }
    for (int i = 0; i < execution->pipeline_count; i++) {
        pipeline_mark_awaited(&workspace->pipelines[i], awaited);
    }
}

bool execution_wind_down(execution_t *execution, bool is_late)
{
    bool may_end = true;
    for (int i = 0; execution->state != EXECUTION_IDLE && i < execution->pipeline_count; i++) {
        pipeline_t *pipeline = &execution->workspace->pipelines[i];
        may_end &= pipeline_wind_down(pipeline) || (is_late && !pipeline_uses_buffers(pipeline));
    }
    return may_end;
}

void execution_end(execution_t *execution)
{
    if (execution->state == EXECUTION_IDLE) {
        return;
    }
    for (int i = 0; i < execution->pipeline_count; i++) {
        pipeline_end_task(&execution->workspace->pipelines[i]);
    }
    arrivals_end(&execution->workspace->arrivals,
                 execution->state != EXECUTION_COMPLETE || execution->task.is_fixed);
    reservation_end(&execution->workspace->reservation);
    execution->state = EXECUTION_IDLE;
}
