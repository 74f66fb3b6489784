#include "progress/watchdog.h"

#include <math.h>
#include <stdatomic.h>

#include "errors/display.h"
#include "errors/failure.h"
#include "errors/inbox.h"
#include "errors/posted_calls.h"
#include "errors/quarantine.h"
#include "errors/roll_call.h"
#include "oob/leftovers.h"
#include "operation/underlying.h"
#include "state/context.h"
#include "support/clock.h"

static const double look_seconds = 0.02;
/* A longer pause means that the application was computing, and the call had no chance. */
static const double longest_pause_seconds = 1;

static bool watch_is_due(watch_t *watch)
{
    const double now = clock_coarse_seconds();
    if (watch->last_look == 0) {
        watch->start = watch->last_look = now;
    }
    return now - watch->last_look >= look_seconds;
}

static void drop_roll_call(watch_t *watch, module_t *module)
{
    if (watch->roll_call_ends > 0) {
        engine_lock();
        roll_call_end(module);
        engine_unlock();
    }
    watch->roll_call_ends = 0;
}

void watchdog_forget(operation_t *operation)
{
    drop_roll_call(&operation->watch, operation->call.module);
    operation->watch = (watch_t){0};
}

static void count_idle_time(watch_t *watch, module_t *module)
{
    const double now = clock_coarse_seconds();
    watch->idle += MIN(now - watch->last_look, longest_pause_seconds);
    watch->last_look = now;
    if (watch->progress_seen != module->last_progress) {
        watch->progress_seen = module->last_progress;
        watch->idle = 0;
        drop_roll_call(watch, module);
    }
}

static double roll_call_seconds(ompi_communicator_t *comm)
{
    return 1 + ompi_comm_size(comm) / 4096.0;
}

/* Inside Open MPI, neither a call's progress nor the ranks that it waits for can be seen. */
static bool is_in_open_mpi(const operation_t *operation)
{
    return operation->routing.route == ROUTE_UNDERLYING && operation->state == OPERATION_RUNNING &&
           agreement_is_reached(&operation->agreement);
}

static string_t describe_awaited(const operation_t *operation)
{
    if (is_in_open_mpi(operation)) {
        return string_of("in Open MPI's own algorithm");
    }
    bool *awaited = operation_list_awaited(operation);
    if (awaited == NULL) {
        return string_of("for its peers");
    }
    const string_t ranks = describe_ranks(operation->call.comm, awaited);
    free(awaited);
    const bool needs_key = operation->routing.route == ROUTE_ROUNDS;
    return string_of("for %s%s", ranks.text[0] != '\0' ? ranks.text : "its GPU or an earlier call",
                     needs_key ? ", and all ranks must pass the info key gpuring_enqueue" : "");
}

static bool is_overdue(const watch_t *watch, double limit, double delay)
{
    return limit > 0 && watch->idle >= limit + delay;
}

/* One warning covers all calls that are in flight, on all ranks. */
static bool deserves_warning(const watch_t *watch, double delay)
{
    return is_overdue(watch, settings.watchdog, delay) && watch->start >= gpuring.last_warning;
}

/* False if the call must fail. */
static bool warn_or_fail(const operation_t *operation, const char *finding)
{
    const watch_t *watch = &operation->watch;
    ompi_communicator_t *comm = operation->call.module->comm;
    const bool fails = is_overdue(watch, settings.timeout, 0);
    string_t cause =
        string_of("no progress for %g s", fails ? settings.timeout : settings.watchdog);
    string_add_clause(&cause, finding);
    string_add_clause(
        &cause,
        string_of("rank %d waits %s", ompi_comm_rank(comm), describe_awaited(operation).text).text);
    error_set("%s", cause.text);
    if (!fails && deserves_warning(watch, 0)) {
        show_error(HELP_CALL_WAITS, comm, describe_call(&operation->call).text);
        gpuring.last_warning = clock_coarse_seconds();
        if (finding[0] != '\0') {
            notice_send_to_all(operation->call.module, (notice_t){.kind = NOTICE_WARNED});
        }
    }
    return !fails;
}

static bool conclude_roll_call(operation_t *operation)
{
    watch_t *watch = &operation->watch;
    module_t *module = operation->call.module;
    const roll_call_result_t result = roll_call_end(module);
    /* The answers are as old as the question, however long it waited for a silent rank. */
    const double idle_when_asked = watch->roll_call_ends - roll_call_seconds(module->comm);
    watch->roll_call_ends = 0;
    if (result.quiet_seconds < idle_when_asked / 2) {
        module->last_progress = clock_coarse_seconds() - result.quiet_seconds;
        return true;
    }
    if (result.is_second && !is_overdue(watch, settings.timeout, 0)) {
        return true; /* the lower rank warns; if it does not, this one asks again */
    }
    if (result.trouble.text[0] != '\0') {
        return warn_or_fail(operation, result.trouble.text);
    }
    if (is_in_open_mpi(operation)) {
        watch->idle = 0;
        return true;
    }
    return warn_or_fail(operation, "all ranks have arrived");
}

/* Staggers roll calls by rank, to avoid p² messages. All hold back while another rank is asking. */
static double delay_before_asking(const module_t *module)
{
    const int rank = ompi_comm_rank(module->comm);
    const double pause = 2 * roll_call_seconds(module->comm);
    const bool was_asked = clock_coarse_seconds() - module->attendance.last_asked < pause;
    return 0.05 * log2(1 + rank) + 0.001 * rank + (was_asked ? pause : 0);
}

static bool inspect(operation_t *operation)
{
    watch_t *watch = &operation->watch;
    module_t *module = operation->call.module;
    const full_signature_t signature = operation_signature(operation);
    module->attendance.waiting = signature;
    notices_poll_own(module);
    if (signature.number != 0 && module->failure.lone.number == signature.number) {
        return fail_as_told(&module->failure.lone);
    }
    if (!check_for_short_twin(module, &signature) || !operation_check_wait(operation)) {
        return false;
    }
    count_idle_time(watch, module);
    if (watch->roll_call_ends > 0) {
        const bool is_over =
            watch->idle >= watch->roll_call_ends || module->attendance.under_way->unanswered == 0;
        if (!is_over) {
            return true;
        }
        return conclude_roll_call(operation);
    }
    const double delay = delay_before_asking(module);
    if (module->attendance.under_way != NULL ||
        !(is_overdue(watch, settings.timeout, delay) || deserves_warning(watch, delay))) {
        return true;
    }
    if (!roll_call_begin(module, &signature)) {
        return warn_or_fail(operation, "");
    }
    watch->roll_call_ends = watch->idle + roll_call_seconds(module->comm);
    return true;
}

bool watchdog_check(operation_t *operation)
{
    if (operation->state == OPERATION_WINDING_DOWN || !watch_is_due(&operation->watch)) {
        return true;
    }
    engine_lock();
    const bool ok = inspect(operation);
    engine_unlock();
    return ok;
}

/* This thread is inside the underlying component's blocking call, which we cannot end. */
static void watch_underlying_call(void)
{
    operation_t *operation = *own_underlying_operation();
    if (operation != NULL && operation->call.form == FORM_BLOCKING && !watchdog_check(operation)) {
        failure_raise(operation->call.module, operation->call.number, false);
        stop_for_call(&operation->call);
    }
}

int watchdog_poll(void)
{
    /* This runs inside every short call's wait, where even a look at the clock would show. */
    static atomic_uint turns; /* approximate under threads */
    const unsigned turn = atomic_load_explicit(&turns, memory_order_relaxed) + 1;
    atomic_store_explicit(&turns, turn, memory_order_relaxed);
    if (turn % 4 != 0) {
        return 0;
    }
    static _Thread_local double next_look;
    const double now = clock_coarse_seconds();
    if (now >= next_look && !engine_is_held()) {
        next_look = now + look_seconds;
        engine_lock();
        notices_poll();
        leftovers_poll();
        watch_underlying_call();
        engine_unlock();
        quarantine_trim();
    }
    return 0;
}
