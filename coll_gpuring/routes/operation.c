#include "routes/operation.h"

#include <assert.h>

#include "comm/context.h"
#include "diagnosis/errors.h"
#include "routes/decisions.h"
#include "routes/irregular.h"
#include "routes/trace.h"
#include "settings/current.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/log.h"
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
        sequence = sequence != 0 ? sequence : call->number;
        sequence = sequence != 0 ? sequence : module->calls + 1;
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

static void show_phase_to_profiler(operation_t *operation)
{
    static const char *const names[] = {
        [PHASE_LOAD] = "load", [PHASE_STORE] = "store", [PHASE_WIND_DOWN] = NULL};
    const phase_t phase = operation->phase;
    range_switch(&operation->phase_range,
                 phase == PHASE_RUN ? operation->routing.route->name : names[phase]);
    if (phase == PHASE_OVER) {
        range_switch(&operation->call_range, NULL);
    }
}

static inline void enter(operation_t *operation, phase_t phase)
{
    if (operation_is_over(operation) != (phase == PHASE_OVER)) {
        count_among_threads(&gpuring.operations_running, phase == PHASE_OVER ? -1 : 1);
    }
    operation->phase = phase;
    if (ranges_have_listener) {
        show_phase_to_profiler(operation);
    }
    if (phase == PHASE_OVER) {
        watch_end(&operation->watch, operation->call->module);
    }
}

__attribute__((noinline)) static void wind_down(operation_t *operation)
{
    const call_t *call = operation->call;
    const route_t *route = operation->routing.route;
    const bool is_late = clock_seconds() - operation->start_time > wind_down_seconds;
    const bool is_quiet = route->wind_down == NULL || route->wind_down(operation, is_late);
    if (!is_quiet && !is_late) {
        return;
    }
    if (staging_is_used(&operation->staging)) {
        staging_drain(&operation->staging);
    }
    *last_error() = operation->error; /* and not what went wrong in its wake */
    if (!is_quiet) {
        stop_for_call(call->comm, call_name(call), call->number);
    }
    operation->status = report_error(call->comm, call_name(call), call->number);
    enter(operation, PHASE_OVER);
}

__attribute__((noinline)) static void fail(operation_t *operation)
{
    const bool has_plan = routing_has_plan(&operation->routing);
    /* First, since peers that wait for this rank may be what its transfers wait for. */
    tell_other_ranks(operation->call, &operation->routing,
                     has_plan ? operation->scheduled.sequence : 0);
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

/* As far as the route's wind_down and release rely on it, which may come without its prepare. */
static void clear_route_state(operation_t *operation)
{
    const route_t *route = operation->routing.route;
    operation->staging.call = NULL;
    if (route == &route_short) {
        short_call_clear(&operation->short_call);
    } else if (route == &route_underlying) {
        operation->underlying = (underlying_t){0};
    } else if (route == &route_host_blocks) {
        operation->host_exchange = (host_exchange_t){0};
    } else {
        static_assert(sizeof operation->local <= sizeof operation->scheduled, "this zeroes both");
        memset(&operation->scheduled, 0, sizeof operation->scheduled);
    }
}

void operation_prepare(operation_t *operation, const call_t *call, const routing_t *routing)
{
    memset(operation, 0, offsetof(operation_t, staging));
    operation->call = operation->tiled = call;
    operation->routing = *routing;
    operation->phase = PHASE_OVER;
    clear_route_state(operation);
    if (call->number != 0 || routing->route == &route_irregular) {
        operation->signature = signature_of(call, routing->reduction);
    }
    if ((settings.check && call->number != 0 && !begin_agreement(operation)) ||
        !routing->route->prepare(operation)) {
        fail(operation);
    }
    assert(operation_is_over(operation)); /* nothing has begun that would need winding down */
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

static bool release_route(operation_t *operation)
{
    bool ok = operation->routing.route->release(operation);
    if (staging_is_used(&operation->staging)) {
        ok &= staging_release(&operation->staging);
    }
    return ok;
}

int operation_release(operation_t *operation)
{
    const call_t *call = operation->call;
    agreement_release(&operation->agreement, operation->call);
    const bool ok = release_route(operation) && trim_memory(call_gpu(call));
    irregular_destroy(operation->irregular);
    return ok || operation->status != MPI_SUCCESS
               ? MPI_SUCCESS
               : report_error(call->comm, call_name(call), call->number);
}

static bool load(operation_t *operation)
{
    const bool is_staged = staging_is_used(&operation->staging);
    enter(operation, is_staged ? PHASE_LOAD : PHASE_RUN);
    if (is_staged && !staging_load(&operation->staging)) {
        return false;
    }
    const route_t *route = operation->routing.route;
    if (route->start != NULL && !route->start(operation)) {
        return false;
    }
    if (is_staged && operation_follows_load(operation)) {
        enter(operation, PHASE_RUN);
    }
    return true;
}

void operation_start(operation_t *operation)
{
    operation->start_time = 0;
    if (is_observed(operation->call)) {
        operation->start_time = clock_seconds();
        operation->waits = (waits_t){0};
    }
    operation->status = MPI_SUCCESS;
    range_switch(&operation->call_range, call_name(operation->call));
    if (!load(operation)) {
        fail(operation);
    }
}

bool operation_reroute(operation_t *operation, const route_t *route, const char *fallback)
{
    assert(operation->call->form == FORM_BLOCKING && operation->phase == PHASE_RUN);
    const bool is_released = release_route(operation);
    operation->routing.route = route;
    operation->routing.fallback = fallback;
    clear_route_state(operation);
    if (log_is_on(VERBOSE_CALLS)) {
        log_route(operation->call, &operation->routing);
    }
    if (!is_released || !route->prepare(operation)) {
        return false;
    }
    return load(operation);
}

/* Sets `done` at the end of the present phase. */
static bool step(operation_t *operation, bool *busy, bool *done)
{
    if (!agreement_is_reached(&operation->agreement)) {
        if (!agreement_progress(&operation->agreement, operation->call)) {
            return false;
        }
        const phase_t gate = operation_takes_tags(operation) ? PHASE_STORE : PHASE_RUN;
        if (operation->phase == gate && !agreement_is_reached(&operation->agreement)) {
            return true;
        }
    }
    if (operation->phase != PHASE_RUN) {
        *done = !staging_is_used(&operation->staging);
        return *done || staging_poll(&operation->staging, done);
    }
    if (!operation->routing.route->progress(operation, busy, done)) {
        return false;
    }
    const bool stores =
        *done && operation->status == MPI_SUCCESS && staging_is_used(&operation->staging);
    return !stores || staging_store(&operation->staging);
}

static bool look(void *context)
{
    operation_t *operation = context;
    const route_t *route = operation->routing.route;
    return route->look == NULL || operation->phase != PHASE_RUN || route->look(operation);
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
__attribute__((noinline)) static bool keep_watch(operation_t *operation)
{
    const call_t *call = operation->call;
    if (!watch_is_due(&operation->watch)) {
        return true;
    }
    const bool is_underlying = operation->routing.fallback != NULL &&
                               operation->phase == PHASE_RUN &&
                               agreement_is_reached(&operation->agreement);
    const suspect_t suspect = {call->module,
                               call_name(call),
                               operation_claim(operation),
                               is_underlying ? NULL : mark_awaited,
                               operation,
                               look};
    return watch_inspect(&operation->watch, &suspect);
}

static phase_t next_phase(const operation_t *operation)
{
    const bool has_nothing_left = operation->phase == PHASE_RUN &&
                                  !staging_is_used(&operation->staging) &&
                                  agreement_is_reached(&operation->agreement);
    return has_nothing_left ? PHASE_OVER : operation->phase + 1;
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
        enter(operation, next_phase(operation));
        if (operation_is_over(operation) && operation->start_time > 0) {
            outcome_publish(operation, clock_seconds() - operation->start_time);
        }
    }
    return busy;
}

/* Inlined, apart from what is rare: the calls between these functions show in a short collective.
 */
__attribute__((flatten)) void operation_run(operation_t *operation)
{
    operation_start(operation);
    while (!operation_is_over(operation)) {
        /* The application's own messages must move too, and this is where Open MPI yields. */
        if (!operation_progress(operation)) {
            opal_progress();
        }
    }
    if (operation->routing.route == &route_short) {
        let_messages_move(operation->call->module);
    }
}
