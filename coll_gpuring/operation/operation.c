#include "operation/operation.h"

#include <assert.h>

#include "errors/display.h"
#include "errors/failure.h"
#include "operation/log.h"
#include "operation/queue.h"
#include "state/context.h"
#include "support/clock.h"
#include "support/recycling.h"
#include "transport/mapping.h"

/* How long a failed call waits for its peers to let go of its buffers. */
static const double wind_down_seconds = 5;

static const route_steps_t *const routes[] = {
    [ROUTE_SHORT] = &route_short,   [ROUTE_SCHEDULED] = &route_scheduled,
    [ROUTE_BLOCKS] = &route_blocks, [ROUTE_UNDERLYING] = &route_underlying,
    [ROUTE_LOCAL] = &route_local,   [ROUTE_ROUNDS] = &route_rounds};

static const route_steps_t *route_of(const operation_t *operation)
{
    return routes[operation->routing.route];
}

static void show_state_to_profiler(operation_t *operation)
{
    const char *const names[] = {[OPERATION_LOADING] = "load",
                                 [OPERATION_RUNNING] = route_of(operation)->name,
                                 [OPERATION_STORING] = "store",
                                 [OPERATION_WINDING_DOWN] = NULL};
    range_switch(&operation->state_range, names[operation->state]);
    if (operation_is_over(operation)) {
        range_switch(&operation->call_range, NULL);
    }
}

static inline void enter(operation_t *operation, operation_state_t state)
{
    if (state == OPERATION_IDLE) {
        assert(!operation_is_over(operation));
        count_among_threads(&gpuring.operations_running, -1);
        if (operation->is_queued) {
            queue_remove(operation);
        }
    } else if (operation_is_over(operation)) {
        count_among_threads(&gpuring.operations_running, 1);
    }
    operation->state = state;
    if (ranges_have_listener) {
        show_state_to_profiler(operation);
    }
}

static bool matches_by_order(const routing_t *routing)
{
    return routing->route == ROUTE_SCHEDULED || routing->route == ROUTE_BLOCKS ||
           routing->route == ROUTE_ROUNDS;
}

int fail_call(const call_t *call, const routing_t *routing)
{
    failure_raise(call->module, call->number, matches_by_order(routing));
    return report_error(call);
}

__attribute__((noinline)) static void wind_down(operation_t *operation)
{
    const route_steps_t *route = route_of(operation);
    const bool is_late = clock_seconds() > operation->wind_down_deadline;
    bool is_quiet = true;
    if (operation->has_route && route->wind_down != NULL) {
        is_quiet = route->wind_down(operation, is_late);
    }
    if (!is_quiet && !is_late) {
        return;
    }
    staging_drain(&operation->staging);
    *last_error() = operation->error; /* and not what went wrong in its wake */
    if (!is_quiet) {
        stop_for_call(&operation->call);
    }
    operation->status = report_error(&operation->call);
    enter(operation, OPERATION_IDLE);
}

__attribute__((noinline)) void operation_fail(operation_t *operation)
{
    const call_t *call = &operation->call;
    /* Tell the peers first: this rank's transfers may be waiting for peers that wait for it. */
    failure_raise(call->module, call->number,
                  matches_by_order(&operation->routing) || operation->has_schedule);
    operation->error = *last_error();
    operation->start_time = 0; /* a failed call is not observed */
    operation->wind_down_deadline = clock_seconds() + wind_down_seconds;
    agreement_release(&operation->agreement, call);
    enter(operation, OPERATION_WINDING_DOWN);
    wind_down(operation);
}

static bool prepare_route(operation_t *operation)
{
    operation->has_route = true;
    return route_of(operation)->prepare(operation);
}

static bool prepare(operation_t *operation)
{
    call_t *call = &operation->call;
    const bool outlives_caller = call->form != FORM_BLOCKING || operation->is_keepable;
    if (outlives_caller && !call_copy_shares(call)) {
        return false;
    }
    operation->has_retained = outlives_caller && !operation->is_keepable;
    if (operation->has_retained && !call_retain(call)) {
        return false;
    }
    if (call->number != 0 || call_is_irregular(call)) {
        operation->signature = signature_of(call, operation->routing.reduction);
    }
    if (settings.check && call->number != 0) {
        const full_signature_t signature = operation_signature(operation);
        if (!agreement_begin(&operation->agreement, call, &signature) ||
            !call_check_own_block(call)) {
            return false;
        }
    }
    return prepare_route(operation);
}

operation_t *operation_create(const call_t *call, const routing_t *routing, bool is_keepable)
{
    operation_t *operation = recycling_take(sizeof *operation);
    if (operation == NULL) {
        return NULL;
    }
    operation->call = *call;
    operation->routing = *routing;
    memset(&operation->state, 0, offsetof(operation_t, staging) - offsetof(operation_t, state));
    operation->is_keepable = is_keepable;
    operation->staging.call = NULL;
    if (!prepare(operation)) {
        operation_fail(operation);
    }
    assert(operation_is_over(operation)); /* nothing has begun that would need winding down */
    return operation;
}

/* cuMemFree can synchronise the device, so free only while no collective is in flight. */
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
    if (resources == NULL) {
        return false;
    }
    return resources_trim(resources);
}

/* The staging goes first, since it may refer to the route's blocks. */
static bool release_route(operation_t *operation, const route_steps_t *route)
{
    bool ok = staging_release(&operation->staging);
    if (operation->has_route) {
        ok &= route->release(operation);
    }
    return ok;
}

int operation_release(operation_t *operation)
{
    assert(operation_is_over(operation));
    operation->is_keepable &= operation->status == MPI_SUCCESS && !operation->has_schedule;
    if (operation->is_keepable) {
        return MPI_SUCCESS;
    }
    const call_t *call = &operation->call;
    agreement_release(&operation->agreement, call);
    if (release_route(operation, route_of(operation)) && trim_memory(call_gpu(call))) {
        return MPI_SUCCESS;
    }
    return operation->status == MPI_SUCCESS ? report_error(call) : MPI_SUCCESS;
}

void operation_destroy(operation_t *operation)
{
    assert(!operation->is_keepable && !operation->is_queued);
    if (operation->has_retained) {
        call_release(&operation->call);
    }
    call_drop_shares(&operation->call);
    recycling_give_back(operation, sizeof *operation);
}

/* The staging of rounds is loaded and stored by each of them. */
static bool loads_and_stores(const operation_t *operation)
{
    return staging_is_used(&operation->staging) && operation->routing.route != ROUTE_ROUNDS;
}

static bool load(operation_t *operation)
{
    const bool is_staged = loads_and_stores(operation);
    enter(operation, is_staged ? OPERATION_LOADING : OPERATION_RUNNING);
    if (is_staged && !staging_load(&operation->staging)) {
        return false;
    }
    const route_steps_t *route = route_of(operation);
    if (route->start != NULL && !route->start(operation)) {
        return false;
    }
    if (is_staged && operation_follows_load(operation)) {
        enter(operation, OPERATION_RUNNING);
    }
    return true;
}

/* This and operation_progress are flattened, since the calls inside show in a short collective. */
__attribute__((flatten)) void operation_start(operation_t *operation)
{
    assert(operation_is_over(operation));
    operation->status = MPI_SUCCESS;
    range_switch(&operation->call_range, call_name(&operation->call));
    if (!load(operation)) {
        operation_fail(operation);
    }
}

__attribute__((noinline)) static bool change_route(operation_t *operation,
                                                   const route_steps_t *old_route)
{
    assert(operation->call.form == FORM_BLOCKING);
    operation->has_route = false;
    bool ok = staging_release(&operation->staging);
    ok &= old_route->release(operation);
    log_route(&operation->call, &operation->routing);
    if (!ok || !prepare_route(operation)) {
        return false;
    }
    return load(operation);
}

static bool run_route(operation_t *operation, bool *busy)
{
    const route_steps_t *route = route_of(operation);
    bool done = false;
    if (!route->progress(operation, busy, &done)) {
        return false;
    }
    if (route_of(operation) != route) {
        *busy = true;
        return change_route(operation, route);
    }
    if (!done) {
        return true;
    }
    const bool is_staged = loads_and_stores(operation);
    if (is_staged && operation->status == MPI_SUCCESS && !staging_store(&operation->staging)) {
        return false;
    }
    const bool has_more = is_staged || !agreement_is_reached(&operation->agreement);
    enter(operation, has_more ? OPERATION_STORING : OPERATION_IDLE);
    return true;
}

static bool await_staging(operation_t *operation, operation_state_t next)
{
    bool finished = true;
    if (loads_and_stores(operation) && !staging_poll(&operation->staging, &finished)) {
        return false;
    }
    if (finished) {
        enter(operation, next);
    }
    return true;
}

/* Does the work of the present state, which enters the next one when it is done. */
static bool take_step(operation_t *operation, bool *busy)
{
    /* Under coll_gpuring_check a call runs only when the ranks agree, unless libnbc cannot wait. */
    if (!agreement_is_reached(&operation->agreement)) {
        if (!agreement_progress(&operation->agreement, &operation->call)) {
            return false;
        }
        const operation_state_t gate =
            operation_takes_tags(operation) ? OPERATION_STORING : OPERATION_RUNNING;
        if (operation->state == gate && !agreement_is_reached(&operation->agreement)) {
            return true;
        }
    }
    switch (operation->state) {
    case OPERATION_LOADING:
        return await_staging(operation, OPERATION_RUNNING);
    case OPERATION_RUNNING:
        return run_route(operation, busy);
    default:
        assert(operation->state == OPERATION_STORING);
        return await_staging(operation, OPERATION_IDLE);
    }
}

__attribute__((flatten)) bool operation_progress(operation_t *operation)
{
    if (operation->state == OPERATION_WINDING_DOWN) {
        wind_down(operation);
        return operation_is_over(operation);
    }
    bool busy = false;
    while (!operation_is_over(operation)) {
        const operation_state_t state = operation->state;
        if (!take_step(operation, &busy)) {
            operation_fail(operation);
            return true;
        }
        if (operation->state == state) {
            break;
        }
        busy = true;
    }
    return busy;
}

bool *operation_list_awaited(const operation_t *operation)
{
    bool *awaited = allocate((size_t)ompi_comm_size(operation->call.comm), sizeof *awaited);
    if (awaited == NULL) {
        return NULL;
    }
    oob_mark_ranks(&operation->agreement.oob, awaited);
    if (route_of(operation)->mark_awaited != NULL) {
        route_of(operation)->mark_awaited(operation, awaited);
    }
    return awaited;
}

bool operation_check_wait(operation_t *operation)
{
    const route_steps_t *route = route_of(operation);
    if (operation->state != OPERATION_RUNNING || route->check_wait == NULL) {
        return true;
    }
    return route->check_wait(operation);
}
