#include "routes/operation.h"

#include <assert.h>

#include "comm/context.h"
#include "comm/leftovers.h"
#include "routes/binding.h"
#include "routes/decisions.h"
#include "routes/planning.h"
#include "routes/progress_thread.h"
#include "settings/current.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/log.h"

/* Persistent and late calls do not join the queue, since they may begin in any order. */
static bool begin(operation_t *operation, bool is_late)
{
    const call_t *call = operation->tiled;
    scheduled_t *scheduled = &operation->scheduled;
    module_t *module = call->module;
    scheduled->operation = operation;
    engine_lock();
    module->errors_are_fatal = call->comm->error_handler == MPI_ERRORS_ARE_FATAL;
    if (call->form != FORM_PERSISTENT && !is_late) {
        scheduled->is_queued = true;
        if (operation->irregular == NULL) {
            scheduled->position = ++module->regular_calls_queued;
        }
        TAILQ_INSERT_TAIL(&module->queue, scheduled, queue);
    }
    const bool has_begun = planning_begin(operation);
    engine_unlock();
    if (!has_begun) {
        return false;
    }
    return operation->irregular != NULL || call_check_own_block(call);
}

static bool prepare(operation_t *operation)
{
    if (!begin(operation, false)) {
        return false;
    }
    return staging_reserve_for_schedule(&operation->staging, operation->tiled,
                                        operation->routing.reduction,
                                        keeps_result_apart(operation));
}

bool scheduled_adopt(operation_t *operation)
{
    assert(operation->irregular == NULL);
    operation->scheduled = (scheduled_t){0};
    return begin(operation, true);
}

static bool vet(void *context, const envelope_t *envelope)
{
    operation_t *operation = context;
    ompi_communicator_t *comm = operation->call->comm;
    const bool is_own = task_is_named_by(&operation->scheduled.execution.task, envelope);
    if (is_progress_thread()) {
        /* Naming the other rank's node may ask the launcher. */
        operation->scheduled.needs_program =
            !is_own || !signatures_match(&envelope->signature, &operation->signature);
        return !operation->scheduled.needs_program;
    }
    if (!is_own) {
        module_explain_stray(operation->call->module, envelope);
        return false;
    }
    return signatures_agree(comm, envelope->rank, &envelope->signature, ompi_comm_rank(comm),
                            &operation->signature);
}

static bool execute(operation_t *operation)
{
    const call_t *call = operation->tiled;
    scheduled_t *scheduled = &operation->scheduled;
    scheduled->round += call->form == FORM_PERSISTENT;
    task_t task = {
        .team = module_team(call->module),
        .id = ++gpuring.worker.last_id,
        .sequence = scheduled->sequence,
        .position = scheduled->position,
        .pair_sequences = scheduled->pair_sequences,
        .round = scheduled->round,
        .signature = operation->signature,
        .vet = vet,
        .context = operation,
        .plan = scheduled->plan,
        .tiling = planning_tiling(operation),
        .pipelining = scheduled->decision.choice.pipelining,
        .reduction = operation->routing.reduction,
        .never_bounces = settings.strict && call->payload_bytes > settings.small_bytes,
        .resources = resources_of(&gpuring.pools, call_gpu(call)),
        .gpu = call_gpu(call),
        .mapping = settings.tuning.model.mapping,
        .one_launch = schedule_is_one_launch(&scheduled->decision.choice.schedule),
        .spin_nanoseconds = (uint32_t)settings.spin_us * 1000,
    };
    if (operation_follows_load(operation)) {
        task.loads[0] = operation->staging.send.stream;
        if (!operation->staging.receive.shares_stream) {
            task.loads[1] = operation->staging.receive.stream;
        }
    }
    if (task.resources == NULL || !bind_buffers(operation, &task)) {
        return false;
    }
    scheduled->executing = true;
    range_switch(&operation->phase_range, scheduled->decision.choice.schedule.algorithm->name);
    if (!execution_start(&scheduled->execution, &task, scheduled->workspace)) {
        return false;
    }
    if (log_is_on(VERBOSE_CALLS)) {
        log_schedule(operation);
    }
    return true;
}

static void leave(operation_t *operation)
{
    scheduled_t *scheduled = &operation->scheduled;
    if (scheduled->executing) {
        execution_end(&scheduled->execution);
    }
    if (scheduled->is_queued) {
        TAILQ_REMOVE(&operation->call->module->queue, scheduled, queue);
    }
    scheduled->executing = scheduled->is_queued = false;
}

/* What only the program's thread may do after that. */
static void see_off(operation_t *operation)
{
    scheduled_t *scheduled = &operation->scheduled;
    if (!scheduled->is_complete ||
        (scheduled->execution.paths & (PATH_DIRECT | PATH_BOUNCED)) != 0) {
        progress_linger();
    }
    scheduled->is_complete = false;
    progress_thread_take_back(operation);
    leftovers_poll();
}

/* Persistent and adopted calls begin in any order, so none of them can wait for its turn. */
bool scheduled_has_turn(const operation_t *operation)
{
    if (operation->call->form != FORM_NONBLOCKING || !operation->scheduled.is_queued) {
        return true;
    }
    const scheduled_t *earlier = TAILQ_FIRST(&operation->call->module->queue);
    for (int place = 1; place < MOST_ADVANCING && earlier != &operation->scheduled; place++) {
        earlier = TAILQ_NEXT(earlier, queue);
    }
    return earlier == &operation->scheduled;
}

/* The calls before this sequence number are over, or persistent. An adopted one keeps its turn. */
static uint64_t oldest_call_in_flight(const module_t *module)
{
    const scheduled_t *first = TAILQ_FIRST(&module->queue);
    const uint64_t oldest = first != NULL ? first->sequence : module->latest_sequence + 1;
    const locality_t *locality = module->locality;
    const uint64_t short_call = locality != NULL ? locality->board->oldest_turn : 0;
    return short_call != 0 ? MIN(oldest, short_call) : oldest;
}

/* Tells the team which calls are over, so that their stray messages are recognised. */
static void note_oldest_calls(const scheduled_t *scheduled, const module_t *module, team_t *team)
{
    team->oldest_call = oldest_call_in_flight(module);
    if (scheduled == TAILQ_FIRST(&module->queue) && scheduled->pair_sequences != NULL) {
        for (int i = 0; i < scheduled->plan->peer_count; i++) {
            team->peers[scheduled->plan->peers[i]]->oldest_irregular_call =
                scheduled->pair_sequences[i];
        }
    }
}

/* Once it is connected, and has its turn. This calls nothing in Open MPI. */
static bool run(operation_t *operation, bool *busy)
{
    scheduled_t *scheduled = &operation->scheduled;
    const module_t *module = operation->call->module;
    if (!scheduled->executing && !execute(operation)) {
        return false;
    }
    if (scheduled->execution.task.team != NULL) {
        note_oldest_calls(scheduled, module, scheduled->execution.task.team);
    }
    /* Calls outside the queue begin in any order, so none may wait for another's scratch. */
    const bool urgent = !scheduled->is_queued || scheduled == TAILQ_FIRST(&module->queue);
    if (!execution_progress(&scheduled->execution, urgent, busy)) {
        return false;
    }
    scheduled->is_complete = scheduled->execution.state == EXECUTION_COMPLETE;
    if (scheduled->is_complete) {
        if (log_is_on(VERBOSE_CALLS)) {
            log_paths(operation);
        }
        leave(operation);
    }
    return true;
}

static bool advance(operation_t *operation, bool *busy)
{
    scheduled_t *scheduled = &operation->scheduled;
    const module_t *module = operation->call->module;
    if (scheduled->has_failed_alone) {
        *last_error() = operation->error;
        return false;
    }
    if (!scheduled->executing && module->failed) {
        return module_fail_as_broken(module);
    }
    if (is_doomed_by(module->scheduled_error.sequence, scheduled->sequence,
                     operation->call->form == FORM_PERSISTENT || operation->irregular != NULL)) {
        return fail_as_told(&module->scheduled_error);
    }
    if (!scheduled->executing && !planning_progress(operation, &scheduled->is_connected)) {
        return false;
    }
    if (!scheduled->is_connected) {
        return true;
    }
    if (scheduled_has_turn(operation) && !run(operation, busy)) {
        return false;
    }
    if (!scheduled->is_complete && operation->call->form != FORM_BLOCKING) {
        progress_thread_hand_over(operation);
    }
    return true;
}

/* Posts what the call has left in the relay's queue, and makes the connections that it wants. */
static bool poll_relay(const module_t *module, bool *busy)
{
    return module_team(module) == NULL || connections_progress(&module->wireup->connections, busy);
}

/* A call whose peers are all linked leaves UCX alone, unless it or one of them has sent an offer.
 */
static bool needs_worker(const operation_t *operation)
{
    const team_t *team = module_team(operation->call->module);
    if (team == NULL) {
        return false;
    }
    const scheduled_t *scheduled = &operation->scheduled;
    return team_may_get_offers(team) ||
           (scheduled->executing && execution_uses(&scheduled->execution, CARRIER_UCX));
}

static bool poll_worker(const operation_t *operation, bool *busy)
{
    return !needs_worker(operation) || transport_progress(&gpuring.worker, busy);
}

/* What UCX does may be for another communicator, and so is no progress for the watchdog. */
static void note_progress(module_t *module, bool advanced, bool *busy)
{
    if (advanced) {
        module->last_progress = clock_coarse_seconds();
    }
    *busy |= advanced;
}

static bool progress(operation_t *operation, bool *busy, bool *done)
{
    module_t *module = operation->call->module;
    bool advanced = false;
    engine_lock();
    const bool ok = operation->scheduled.is_complete ||
                    IN_CONTEXT(call_gpu(operation->tiled), poll_worker(operation, busy) &&
                                                               advance(operation, &advanced) &&
                                                               poll_relay(module, &advanced));
    note_progress(module, advanced, busy);
    *done = operation->scheduled.is_complete;
    if (*done) {
        see_off(operation);
    } else if (!ok) {
        operation->scheduled.is_connected = false;
        progress_thread_take_back(operation);
    }
    engine_unlock();
    return ok;
}

bool scheduled_advance_alone(operation_t *operation, bool *busy)
{
    scheduled_t *scheduled = &operation->scheduled;
    module_t *module = operation->call->module;
    bool advanced = false;
    const bool ok = IN_CONTEXT(call_gpu(operation->tiled),
                               poll_worker(operation, busy) && run(operation, &advanced));
    note_progress(module, advanced, busy);
    if (!ok && !scheduled->needs_program) {
        scheduled->has_failed_alone = true;
        scheduled->is_complete = false;
        operation->error = *last_error();
    }
    return ok && !scheduled->is_complete;
}

static void mark_awaited(const operation_t *operation, bool *awaited)
{
    engine_lock();
    if (operation->scheduled.executing) {
        execution_mark_awaited(&operation->scheduled.execution, awaited);
    } else if (operation->call->module->wireup != NULL) {
        wireup_mark_awaited(operation->call->module->wireup, awaited);
    }
    engine_unlock();
}

static bool wind_down(operation_t *operation, bool is_late)
{
    const call_t *call = operation->tiled;
    scheduled_t *scheduled = &operation->scheduled;
    const bool entered = gpu_enter(call_gpu(call));
    engine_lock();
    if (call->module->wireup != NULL) {
        bool busy = false;
        wireup_abandon(call->module->wireup);
        /* The first error stands. */
        (void)transport_progress(&gpuring.worker, &busy);
        (void)poll_relay(call->module, &busy);
    }
    const bool is_quiet =
        !scheduled->executing || execution_wind_down(&scheduled->execution, is_late);
    if (is_quiet) {
        leave(operation);
        see_off(operation);
    }
    engine_unlock();
    if (entered) {
        gpu_leave(call_gpu(call));
    }
    return is_quiet;
}

static bool release(operation_t *operation)
{
    engine_lock();
    planning_release(operation);
    engine_unlock();
    return true;
}

const route_t route_scheduled = {"plan",       prepare,   progress,
                                 mark_awaited, wind_down, .release = release};
