#include "scheduled.h"

#include "component.h"
#include "help.h"
#include "progress.h"
#include "support/fault.h"

static bool list_offsets(scheduled_t *scheduled)
{
    const call_t *call = scheduled->call;
    const int size = ompi_comm_size(call->comm);
    scheduled->offsets = allocate((size_t)size + 1, sizeof *scheduled->offsets);
    for (int rank = 0; scheduled->offsets != NULL && rank < size; rank++) {
        scheduled->offsets[rank + 1] =
            scheduled->offsets[rank] + (size_t)call->counts[rank] * type_bytes(call->type);
    }
    return scheduled->offsets != NULL;
}

bool scheduled_start(scheduled_t *scheduled, const call_t *call, reduction_t reduction,
                     const rule_t *rule)
{
    scheduled->call = call;
    scheduled->reduction = reduction;
    scheduled->rule = rule;
    scheduled->number = call->module->calls++;
    scheduled->phase = PHASE_WIRE_UP;
    scheduled->offsets = NULL;
    return staging_load(&scheduled->staging, call, STAGE_FOR_SCHEDULE) &&
           (call->counts == NULL || list_offsets(scheduled)) &&
           (!call->module->failed ||
            FAIL("an earlier call failed on this communicator, which cannot be used any more"));
}

/* Arithmetic runs on the output's GPU if it has one, so at most one buffer is out of its reach. */
static buffers_t buffers_of(const call_t *call)
{
    gpu_t *gpu = call_gpu(call);
    return call->in_place                                                 ? BUFFERS_IN_PLACE
           : call->send.location.gpu != gpu                               ? BUFFERS_FOREIGN_INPUT
           : call->receive.count > 0 && call->receive.location.gpu != gpu ? BUFFERS_FOREIGN_OUTPUT
                                                                          : BUFFERS_SEPARATE;
}

static bool make_plan(scheduled_t *scheduled)
{
    const call_t *call = scheduled->call;
    module_t *module = call->module;
    if (module->planner == NULL) {
        module->planner = planner_create(wireup_topology(module->wireup), &settings.tuning);
        if (module->planner == NULL) {
            return false;
        }
    }
    scheduled->decision =
        planner_decide(module->planner, call->collective, call->vector_bytes, scheduled->rule);
    const plan_request_t request = {call->collective, scheduled->decision.choice.schedule,
                                    ompi_comm_rank(call->comm), call->root, buffers_of(call)};
    scheduled->plan = planner_plan(module->planner, &request);
    return scheduled->plan != NULL && wireup_meet(module->wireup, scheduled->plan);
}

/* An in-place reduce_scatter reduces its block where it lies, and moves it to the front at the end.
 */
static size_t result_offset(const call_t *call, const tiling_t *tiling)
{
    return call->in_place && call->collective == REDUCE_SCATTER
               ? tiling_offset(tiling, ompi_comm_rank(call->comm))
               : 0;
}

static bool execute(scheduled_t *scheduled)
{
    const call_t *call = scheduled->call;
    const choice_t *choice = &scheduled->decision.choice;
    const tiling_t tiling = tiling_create(scheduled->plan->blocks, call->vector_bytes,
                                          scheduled->offsets, choice->tile_bytes);
    const stand_in_t *output = &scheduled->staging.receive;
    const stand_in_t *input = call->in_place ? output : &scheduled->staging.send;
    const buffers_t buffers = buffers_of(call);
    const job_t job = {
        .channel = wireup_channel(call->module->wireup),
        .call = scheduled->number,
        .signature = {call->vector_bytes, scheduled->decision.fingerprint, call->root,
                      call->collective, scheduled->reduction},
        .plan = scheduled->plan,
        .tiling = tiling,
        .window = choice->window,
        .reduction = scheduled->reduction,
        .buffers = {[BUFFER_INPUT] = {input->address, call->collective == ALLGATHER,
                                      input->exportable, buffers == BUFFERS_FOREIGN_INPUT},
                    [BUFFER_OUTPUT] = {output->address + result_offset(call, &tiling),
                                       call->collective == REDUCE_SCATTER, output->exportable,
                                       buffers == BUFFERS_FOREIGN_OUTPUT}},
        .gpu = call_gpu(call),
    };
    scheduled->phase = PHASE_EXECUTE;
    return execution_start(&scheduled->execution, &job);
}

static bool step(scheduled_t *scheduled, bool *busy)
{
    const call_t *call = scheduled->call;
    module_t *module = call->module;
    execution_t *execution = &scheduled->execution;
    bool settled = false;
    bool staged = false;
    bool ok = true;

    switch (scheduled->phase) {
    case PHASE_WIRE_UP:
        ok = (module->wireup != NULL || module_connect(module, call->comm, call_gpu(call))) &&
             wireup_progress(module->wireup, &settled);
        scheduled->phase = ok && settled ? PHASE_PREPARE : PHASE_WIRE_UP;
        return ok && (!settled || make_plan(scheduled));
    case PHASE_PREPARE:
        ok =
            wireup_progress(module->wireup, &settled) && staging_poll(&scheduled->staging, &staged);
        return ok && (!settled || !staged || execute(scheduled));
    case PHASE_EXECUTE:
        ok = execution_progress(execution, busy);
        if (ok && execution_is_complete(execution)) {
            execution_end(execution);
            scheduled->phase = PHASE_STORE;
            ok = staging_store(&scheduled->staging, result_offset(call, &execution->job.tiling));
        }
        return ok;
    case PHASE_STORE:
        ok = staging_poll(&scheduled->staging, &staged);
        scheduled->phase = staged ? PHASE_COMPLETE : PHASE_STORE;
        return ok;
    case PHASE_COMPLETE:
        break;
    }
    return true;
}

bool scheduled_progress(scheduled_t *scheduled, bool *busy)
{
    gpu_t *gpu = call_gpu(scheduled->call);
    if (!gpu_enter(gpu)) {
        return false;
    }
    engine_lock();
    bool ok = true;
    for (phase_t before = PHASE_COMPLETE; ok && before != scheduled->phase;) {
        before = scheduled->phase;
        ok = step(scheduled, busy);
        *busy |= scheduled->phase != before;
    }
    if (scheduled_is_complete(scheduled)) {
        progress_linger();
    }
    engine_unlock();
    return gpu_leave(gpu) && ok;
}

static void wind_up_failure(scheduled_t *scheduled)
{
    const call_t *call = scheduled->call;
    char cause[FAULT_LENGTH];
    snprintf(cause, sizeof cause, "%s", fault_cause());

    const bool entered = gpu_enter(call_gpu(call));
    engine_lock();
    channel_t *channel = call->module->wireup != NULL ? wireup_channel(call->module->wireup) : NULL;
    if (channel != NULL && !call->module->failed) {
        channel_fail(channel, scheduled->number, cause);
    }
    call->module->failed = true;
    const bool drained = scheduled->phase != PHASE_EXECUTE || execution_end(&scheduled->execution);
    progress_linger();
    engine_unlock();
    if (entered) {
        gpu_leave(call_gpu(call));
    }
    if (!drained) {
        help_show("transfer-stuck", call->name, call->comm->c_name, cause);
        stop_job();
    }
    fault_record("%s", cause); /* and not what went wrong in its wake */
}

bool scheduled_end(scheduled_t *scheduled, outcome_t *outcome)
{
    if (scheduled_is_complete(scheduled)) {
        outcome->choice = scheduled->decision.choice;
        outcome->paths = scheduled->execution.paths;
    } else {
        wind_up_failure(scheduled);
    }
    free(scheduled->offsets);
    return staging_release(&scheduled->staging);
}
