#include "routes/operation.h"

#include <assert.h>

#include "comm/context.h"
#include "diagnosis/errors.h"
#include "routes/irregular.h"
#include "routes/trace.h"
#include "settings/current.h"
#include "support/clock.h"
#include "support/error.h"
#include "transport/mapping.h"

/* How long a failed call waits for its peers to let go of its buffers. */
static const double wind_down_seconds = 5;

/* The sequence number is 0 if the call has not got one. */
static void tell_other_ranks(const call_t *call, const routing_t *routing, uint64_t sequence)
{
    module_t *module = call->module;
    engine_lock();
    if (routing_is_scheduled(routing)) {
        module->failed = true;
        sequence = sequence != 0 ? sequence : module->scheduled_calls + 1;
    }
    error_raise(module, call->number, sequence);
    engine_unlock();
}

int fail_call(const call_t *call, const routing_t *routing)
{
    tell_other_ranks(call, routing, 0);
    return report_error(call->comm, call_name(call), call->number);
}

claim_t operation_claim(const operation_t *operation)
{
    return (claim_t){operation->call->number, operation->signature, settings.fingerprints};
}

static void enter(operation_t *operation, phase_t phase)
{
    const char *const names[] = {[PHASE_LOAD] = "load",
                                 [PHASE_RUN] = operation->routing.route->name,
                                 [PHASE_STORE] = "store",
                                 [PHASE_WIND_DOWN] = NULL};
    if (operation_is_over(operation) != (phase == PHASE_OVER)) {
        gpuring.operations_running += phase == PHASE_OVER ? -1 : 1;
    }
    operation->phase = phase;
    range_switch(&operation->phase_range, names[phase]);
    if (phase == PHASE_OVER) {
        range_switch(&operation->call_range, NULL);
        watch_end(&operation->watch, operation->call->module);
    }
}

static void wind_down(operation_t *operation)
{
    const call_t *call = operation->call;
    const route_t *route = operation->routing.route;
    const bool is_late = clock_seconds() - operation->start_time > wind_down_seconds;
    const bool is_quiet = route->wind_down == NULL || route->wind_down(operation, is_late);
    if (!is_quiet && !is_late) {
        return;
    }
    staging_drain(&operation->staging);
    *last_error() = operation->error; /* and not what went wrong in its wake */
    if (!is_quiet) {
        stop_for_call(call->comm, call_name(call), call->number);
    }
    operation->status = report_error(call->comm, call_name(call), call->number);
    enter(operation, PHASE_OVER);
}

static void fail(operation_t *operation)
{
    const bool is_scheduled = routing_is_scheduled(&operation->routing);
    /* First, since peers that wait for this rank may be what its transfers wait for. */
    tell_other_ranks(operation->call, &operation->routing,
                     is_scheduled ? operation->scheduled.sequence : 0);
    operation->error = *last_error();
    operation->start_time = clock_seconds();
    agreement_release(&operation->agreement, operation->call);
    enter(operation, PHASE_WIND_DOWN);
    wind_down(operation);
}

static bool begin_agreement(operation_t *operation)
{
    const claim_t claim = operation_claim(operation);
    return agreement_begin(&operation->agreement, operation->call, &claim) &&
           call_check_own_block(operation->call);
}

int operation_prepare(operation_t *operation, const call_t *call, const routing_t *routing)
{
    *operation =
        (operation_t){.call = call, .tiled = call, .routing = *routing, .phase = PHASE_OVER};
    if (call->number != 0 || routing->route == &route_irregular) {
        operation->signature = signature_of(call, routing->reduction);
    }
    if ((settings.check && call->number != 0 && !begin_agreement(operation)) ||
        !routing->route->prepare(operation)) {
        fail(operation);
    }
    assert(operation_is_over(operation)); /* nothing has begun that would need winding down */
    return operation->status;
}

/* A free may wait for the GPU, so no call may be waiting for this rank meanwhile. */
static bool trim_memory(gpu_t *gpu)
{
    if (gpu == NULL || gpuring.operations_running > 0) {
        return true;
    }
    if (gpuring.worker.has_useless_imports) {
        engine_lock();
        if (gpuring.operations_running == 0) {
            mappings_close_useless(&gpuring.worker);
        }
        engine_unlock();
    }
    resources_t *resources = resources_of(&gpuring.pools, gpu);
    return resources != NULL && resources_trim(resources);
}

int operation_release(operation_t *operation)
{
    const call_t *call = operation->call;
    agreement_release(&operation->agreement, operation->call);
    const bool released = operation->routing.route->release(operation);
    const bool ok = staging_release(&operation->staging) && released && trim_memory(call_gpu(call));
    irregular_destroy(operation->irregular);
    return ok || operation->status != MPI_SUCCESS
               ? MPI_SUCCESS
               : report_error(call->comm, call_name(call), call->number);
}

void operation_start(operation_t *operation)
{
    operation->start_time = is_observed(operation->call) ? clock_seconds() : 0;
    operation->waits = (waits_t){0};
    operation->watch.start = clock_coarse_seconds();
    operation->status = MPI_SUCCESS;
    range_switch(&operation->call_range, call_name(operation->call));
    enter(operation, PHASE_LOAD);
    const route_t *route = operation->routing.route;
    if (!staging_load(&operation->staging) || (route->start != NULL && !route->start(operation))) {
        fail(operation);
    } else if (operation_follows_load(operation)) {
        enter(operation, PHASE_RUN);
    }
}

/* Sets `done` at the end of the present phase. */
static bool step(operation_t *operation, bool *busy, bool *done)
{
    if (!agreement_progress(&operation->agreement, operation->call)) {
        return false;
    }
    const phase_t gate = operation_takes_tags(operation) ? PHASE_STORE : PHASE_RUN;
    if (operation->phase == gate && !agreement_is_reached(&operation->agreement)) {
        return true;
    }
    if (operation->phase != PHASE_RUN) {
        return staging_poll(&operation->staging, done);
    }
    return operation->routing.route->progress(operation, busy, done) &&
           (!*done || operation->status != MPI_SUCCESS || staging_store(&operation->staging));
}

static void mark_awaited(const void *context, bool *awaited)
{
    const operation_t *operation = context;
    oob_mark_ranks(&operation->agreement.oob, awaited);
    if (operation->routing.route->mark_awaited != NULL) {
        operation->routing.route->mark_awaited(operation, awaited);
    }
}

/* False if it has waited for too long, or in vain. */
static bool keep_watch(operation_t *operation)
{
    const call_t *call = operation->call;
    if (!watch_is_due(&operation->watch)) {
        return true;
    }
    const bool is_underlying = operation->routing.fallback != NULL &&
                               operation->phase == PHASE_RUN &&
                               agreement_is_reached(&operation->agreement);
    const suspect_t suspect = {call->module, call_name(call), operation_claim(operation),
                               is_underlying ? NULL : mark_awaited, operation};
    return watch_inspect(&operation->watch, &suspect);
}

bool operation_progress(operation_t *operation)
{
    if (operation->phase == PHASE_WIND_DOWN) {
        wind_down(operation);
        return operation_is_over(operation);
    }
    bool busy = false;
    while (!operation_is_over(operation)) {
        bool done = false;
        if (!step(operation, &busy, &done) || (!done && !keep_watch(operation))) {
            fail(operation);
            return true;
        }
        if (trace_is_on() && waits_note_poll(&operation->waits, busy || done)) {
            waits_look(&operation->waits, ompi_comm_size(operation->call->comm), mark_awaited,
                       operation);
        }
        if (!done) {
            return busy;
        }
        busy = true;
        enter(operation, operation->phase + 1);
        if (operation_is_over(operation) && operation->start_time > 0) {
            outcome_publish(operation, clock_seconds() - operation->start_time);
        }
    }
    return busy;
}
