#include "operation/scheduled/route.h"

#include <assert.h>

#include "errors/failure.h"
#include "errors/strays.h"
#include "oob/leftovers.h"
#include "operation/log.h"
#include "operation/queue.h"
#include "operation/scheduled/binding.h"
#include "operation/scheduled/planning.h"
#include "state/context.h"
#include "support/clock.h"
#include "support/float_mode.h"
#include "wireup/linger.h"
#include "wireup/wireup.h"

static bool begin(operation_t *operation, selection_t *blocks, bool joins_line)
{
    const call_t *call = blocks != NULL ? &blocks->call : &operation->call;
    scheduled_t *scheduled = &operation->scheduled;
    module_t *module = call->module;
    *scheduled = (scheduled_t){SCHEDULED_CONNECTING, call, blocks,
                               .sequence = sequence_of_call(module, call->number)};
    operation->has_schedule = true;
    engine_lock();
    if (joins_line) {
        queue_join_line(operation);
    }
    if (joins_line && blocks == NULL) {
        scheduled->place_in_line = ++module->regular_calls_in_line;
    }
    const bool has_begun = planning_begin(operation);
    engine_unlock();
    if (!has_begun) {
        return false;
    }
    if (blocks != NULL) {
        return true;
    }
    return call_check_own_block(call);
}

/* Persistent calls stay out of the line, since ranks may start them in any order. */
bool scheduled_prepare_blocks(operation_t *operation, selection_t *long_blocks)
{
    if (!begin(operation, long_blocks, operation->call.form != FORM_PERSISTENT)) {
        return false;
    }
    if (!staging_reserve(&operation->staging, operation->scheduled.call, STAGING_FOR_SCHEDULE,
                         operation->routing.reduction)) {
        return false;
    }
    return reserve_result(operation);
}

static bool prepare(operation_t *operation)
{
    return scheduled_prepare_blocks(operation, NULL);
}

bool scheduled_adopt(operation_t *operation)
{
    if (!begin(operation, NULL, false)) {
        return false;
    }
    return reserve_result(operation);
}

bool scheduled_prepare_rounds(operation_t *operation, selection_t *blocks)
{
    return begin(operation, blocks, false);
}

static bool is_for_rounds(const operation_t *operation)
{
    return operation->routing.route == ROUTE_ROUNDS;
}

static bool validate(void *context, const envelope_t *envelope)
{
    operation_t *operation = context;
    scheduled_t *scheduled = &operation->scheduled;
    if (task_is_named_by(&scheduled->execution.task, envelope) &&
        signatures_match(&envelope->signature, &operation->signature)) {
        return true;
    }
    scheduled->has_mismatch = true;
    scheduled->mismatch = *envelope;
    return false;
}

/* To name the sender's node may ask the launcher, which the progress thread must not do. */
static void explain_mismatch(const operation_t *operation)
{
    const envelope_t *envelope = &operation->scheduled.mismatch;
    ompi_communicator_t *comm = operation->call.comm;
    if (task_is_named_by(&operation->scheduled.execution.task, envelope)) {
        (void)signatures_agree(comm, envelope->rank, &envelope->signature, ompi_comm_rank(comm),
                               &operation->signature);
    } else {
        stray_explain(operation->call.module, envelope);
    }
}

static bool is_on_pcie(const scheduled_t *scheduled)
{
    return scheduled->topology != NULL && scheduled->topology->pcie;
}

/* See task_t. */
static uint32_t host_bridge_of(const scheduled_t *scheduled)
{
    const topology_t *topology = scheduled->topology;
    if (topology == NULL || !model_avoids_bridges(&settings.tuning.model, topology)) {
        return 0;
    }
    if (call_gpu(scheduled->call) == NULL || settings.strict ||
        schedule_is_one_launch(&scheduled->decision.choice.schedule)) {
        return 0;
    }
    const int vrank = topology->vrank_of[ompi_comm_rank(scheduled->call->comm)];
    return (uint32_t)tier_cluster_of(&topology->branches, vrank) + 1;
}

static bool execute(operation_t *operation)
{
    scheduled_t *scheduled = &operation->scheduled;
    const call_t *call = scheduled->call;
    scheduled->iteration += call->form == FORM_PERSISTENT;
    task_t task = {
        .team = call->module->team,
        .id = ++gpuring.worker.last_id,
        .sequence = scheduled->sequence,
        .place_in_line = scheduled->place_in_line,
        .pair_sequences = scheduled->pair_sequences,
        .iteration = scheduled->iteration,
        .signature = operation->signature,
        .validate = validate,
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
        .folds_on_host = planning_folds_on_host(operation),
        .host_bridge = host_bridge_of(scheduled),
        .few_blocks = (unsigned)settings.max_blocks,
        .takes_few_blocks = call->form != FORM_BLOCKING || is_on_pcie(scheduled),
    };
    if (is_for_rounds(operation)) {
        task.is_fixed = true;
        task.one_launch = scheduled->decision.choice.is_one_launch_round;
        task.iteration =
            UINT32_MAX; /* the request's ordinary operation has the same sequence number */
        task.host_bridge = 0;
    } else if (operation_follows_load(operation)) {
        task.loads[0] = operation->staging.send.stream;
        if (!operation->staging.receive.shares_stream) {
            task.loads[1] = operation->staging.receive.stream;
        }
    }
    if (task.resources == NULL || !bind_buffers(operation, &task)) {
        return false;
    }
    range_switch(&operation->state_range, scheduled->decision.choice.schedule.algorithm->name);
    if (!execution_start(&scheduled->execution, &task, scheduled->workspace)) {
        return false;
    }
    log_schedule(operation);
    return true;
}

/* Tells the team which calls are over, so that their stray messages are recognised. */
static void note_oldest_calls(const operation_t *operation, const module_t *module)
{
    const operation_t *oldest = module->queue.oldest_in_line;
    team_t *team = module->team;
    team->oldest_call = oldest != NULL ? oldest->scheduled.sequence : module->latest_sequence + 1;
    /* An adopted call is not in line, but keeps its turn on the board. */
    const locality_t *locality = module->locality;
    const uint64_t oldest_turn = locality != NULL ? locality->board->oldest_turn : 0;
    if (oldest_turn != 0) {
        team->oldest_call = MIN(team->oldest_call, oldest_turn);
    }
    const scheduled_t *scheduled = &operation->scheduled;
    if (operation == oldest && scheduled->pair_sequences != NULL) {
        for (int i = 0; i < scheduled->plan->peer_count; i++) {
            team->peers[scheduled->plan->peers[i]]->oldest_irregular_call =
                scheduled->pair_sequences[i];
        }
    }
}

/*
 * A rank that has arrived at one_launch must launch as soon as its peers have, or their kernels
 * wait in vain. Inside the call that starts a request it cannot promise that: the program computes
 * next.
 */
static bool would_keep_kernels_waiting(const operation_t *operation)
{
    const scheduled_t *scheduled = &operation->scheduled;
    const bool is_starting = operation->call.form != FORM_BLOCKING && operation->request == NULL;
    return is_starting && !is_for_rounds(operation) && call_gpu(scheduled->call) != NULL &&
           schedule_is_one_launch(&scheduled->decision.choice.schedule);
}

/* Once it is connected and admitted. This calls nothing in Open MPI. */
static bool run(operation_t *operation, bool *busy)
{
    scheduled_t *scheduled = &operation->scheduled;
    execution_t *execution = &scheduled->execution;
    const module_t *module = operation->call.module;
    if (would_keep_kernels_waiting(operation)) {
        return true;
    }
    if (execution->state == EXECUTION_IDLE && !execute(operation)) {
        return false;
    }
    if (module->team != NULL) {
        note_oldest_calls(operation, module);
    }
    /* Calls outside the line begin in any order, so none may wait for another's memory. */
    const bool urgent =
        operation->admission == NOT_IN_LINE || operation == module->queue.oldest_in_line;
    if (!execution_progress(execution, urgent, busy)) {
        return false;
    }
    if (execution->state != EXECUTION_COMPLETE) {
        return true;
    }
    if (!is_for_rounds(operation)) {
        log_paths(operation);
        execution_end(execution);
        queue_leave_line(operation);
    }
    scheduled->state = SCHEDULED_COMPLETE;
    return true;
}

/* A call whose peers are all linked leaves UCX alone, unless one of them has sent an offer. */
static bool poll_worker(const operation_t *operation, bool *busy)
{
    const team_t *team = operation->call.module->team;
    if (team == NULL || (!team_may_get_offers(team) &&
                         !execution_uses(&operation->scheduled.execution, CARRIER_UCX))) {
        return true;
    }
    return transport_progress(&gpuring.worker, busy);
}

/* Posts what calls have left in the relay's queue, and makes the connections that they want. */
static bool poll_relay(const module_t *module, bool *busy)
{
    if (module->team == NULL) {
        return true;
    }
    return connections_progress(&module->wireup->connections, busy);
}

static bool check_for_failures(const operation_t *operation)
{
    const scheduled_t *scheduled = &operation->scheduled;
    const module_t *module = operation->call.module;
    if (scheduled->state == SCHEDULED_FAILED) {
        *last_error() = operation->error;
        return false;
    }
    if (scheduled->execution.state == EXECUTION_IDLE && module->failure.state == COMM_BROKEN_HERE) {
        return fail_as_broken(module);
    }
    const bool is_out_of_order =
        operation->call.form == FORM_PERSISTENT || scheduled->blocks != NULL;
    if (is_doomed_by(module->failure.breaking.sequence, scheduled->sequence, is_out_of_order)) {
        return fail_as_told(&module->failure.breaking);
    }
    return true;
}

/* What UCX does may be for another communicator, so it sets `busy`, but not `advanced`. */
static bool advance(operation_t *operation, bool *busy, bool *advanced)
{
    scheduled_t *scheduled = &operation->scheduled;
    if (!poll_worker(operation, busy) || !check_for_failures(operation)) {
        return false;
    }
    if (scheduled->execution.state == EXECUTION_IDLE && !planning_progress(operation)) {
        return false;
    }
    if (scheduled->state == SCHEDULED_CONNECTED && operation->admission != IN_LINE_WAITING &&
        !run(operation, advanced)) {
        return false;
    }
    return poll_relay(operation->call.module, advanced);
}

static void note_progress(module_t *module, bool advanced, bool *busy)
{
    if (advanced) {
        module->last_progress = clock_coarse_seconds();
        *busy = true;
    }
}

/* The relay, and packing on the host, are Open MPI's work. */
static bool needs_open_mpi(const operation_t *operation)
{
    const staging_t *staging = &operation->staging;
    const bool packs_by_tile = staging->send.goes_by_tile || staging->receive.goes_by_tile;
    return execution_uses(&operation->scheduled.execution, CARRIER_RELAY) ||
           (packs_by_tile && call_gpu(operation->scheduled.call) == NULL);
}

/* In the program's thread, once the execution has ended. A persistent call can then start anew. */
static void finish(scheduled_t *scheduled)
{
    if (scheduled->state != SCHEDULED_COMPLETE ||
        (scheduled->execution.paths & (PATH_DIRECT | PATH_BOUNCED)) != 0) {
        linger_begin();
    }
    scheduled->state = SCHEDULED_CONNECTING;
    scheduled->has_mismatch = false;
    leftovers_poll();
}

static bool progress(operation_t *operation, bool *busy, bool *done)
{
    scheduled_t *scheduled = &operation->scheduled;
    const float_mode_t programs = float_mode_enter_default();
    engine_lock();
    bool ok = true;
    if (scheduled->state != SCHEDULED_COMPLETE) {
        bool advanced = false;
        ok = IN_CONTEXT(call_gpu(scheduled->call), advance(operation, busy, &advanced));
        note_progress(operation->call.module, advanced, busy);
    }
    if (!ok && scheduled->has_mismatch) {
        explain_mismatch(operation);
    }
    operation->suits_thread = ok && scheduled->state == SCHEDULED_CONNECTED &&
                              operation->call.form != FORM_BLOCKING && !needs_open_mpi(operation);
    *done = scheduled->state == SCHEDULED_COMPLETE;
    if (*done) {
        finish(scheduled);
    }
    engine_unlock();
    float_mode_restore(programs);
    return ok;
}

static bool poll_and_run(operation_t *operation, bool *busy, bool *advanced)
{
    if (!poll_worker(operation, busy)) {
        return false;
    }
    return run(operation, advanced);
}

void scheduled_advance_alone(operation_t *operation, bool *busy)
{
    scheduled_t *scheduled = &operation->scheduled;
    assert(engine_is_held() && scheduled->state == SCHEDULED_CONNECTED);
    bool advanced = false;
    if (!IN_CONTEXT(call_gpu(scheduled->call), poll_and_run(operation, busy, &advanced))) {
        scheduled->state = SCHEDULED_FAILED;
        operation->error = *last_error();
    }
    note_progress(operation->call.module, advanced, busy);
}

static void mark_awaited(const operation_t *operation, bool *awaited)
{
    engine_lock();
    if (operation->scheduled.execution.state != EXECUTION_IDLE) {
        execution_mark_awaited(&operation->scheduled.execution, awaited);
    } else {
        wireup_mark_awaited(operation->call.module, awaited);
    }
    engine_unlock();
}

static bool wind_down(operation_t *operation, bool is_late)
{
    scheduled_t *scheduled = &operation->scheduled;
    const module_t *module = operation->call.module;
    const bool entered = gpu_enter(call_gpu(scheduled->call));
    const float_mode_t programs = float_mode_enter_default();
    engine_lock();
    operation->suits_thread = false;
    if (module->wireup != NULL) {
        bool busy = false;
        wireup_abandon(module);
        /* The first error stands. */
        (void)transport_progress(&gpuring.worker, &busy);
        (void)poll_relay(module, &busy);
    }
    const bool is_quiet = execution_wind_down(&scheduled->execution, is_late);
    if (is_quiet) {
        execution_end(&scheduled->execution);
        queue_leave_line(operation);
        finish(scheduled);
    }
    engine_unlock();
    float_mode_restore(programs);
    if (entered) {
        gpu_leave(call_gpu(scheduled->call));
    }
    return is_quiet;
}

static bool release(operation_t *operation)
{
    engine_lock();
    planning_release(operation);
    engine_unlock();
    selection_destroy(operation->scheduled.blocks);
    return true;
}

const route_steps_t route_scheduled = {"plan",
                                       .prepare = prepare,
                                       .progress = progress,
                                       .mark_awaited = mark_awaited,
                                       .wind_down = wind_down,
                                       .release = release};
