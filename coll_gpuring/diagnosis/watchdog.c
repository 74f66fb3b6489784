#include "diagnosis/watchdog.h"

#include <math.h>
#include <stdatomic.h>

#include "call/reductions.h"
#include "comm/context.h"
#include "comm/leftovers.h"
#include "comm/quarantine.h"
#include "diagnosis/errors.h"
#include "diagnosis/posted_calls.h"
#include "diagnosis/underlying_call.h"
#include "settings/current.h"
#include "support/clock.h"
#include "support/error.h"

static const double look_seconds = 0.02;
/* A longer pause means that the application was computing, and the call had no chance. */
static const double longest_pause_seconds = 1;

bool watch_is_due(watch_t *watch)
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

void watch_reset(watch_t *watch, module_t *module)
{
    drop_roll_call(watch, module);
    *watch = (watch_t){0};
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

static phrase_t describe_awaited(const suspect_t *suspect)
{
    ompi_communicator_t *comm = suspect->module->comm;
    bool *awaited = calloc((size_t)ompi_comm_size(comm), sizeof *awaited);
    if (suspect->mark_awaited == NULL || awaited == NULL) {
        free(awaited);
        return phrase_of("in Open MPI's own algorithm");
    }
    suspect->mark_awaited(suspect->context, awaited);
    const phrase_t ranks = describe_ranks(comm, awaited);
    free(awaited);
    return phrase_of("for %s", ranks.text[0] != '\0' ? ranks.text : "its GPU or an earlier call");
}

static bool is_overdue(const watch_t *watch, double limit, double delay)
{
    return limit > 0 && watch->idle >= limit + delay;
}

/* One warning covers all calls that are in flight, on all ranks. */
static bool deserves_warning(const watch_t *watch, double delay)
{
    return is_overdue(watch, settings.watchdog, delay) &&
           watch->start >= gpuring.notices.last_warning;
}

/* False if the call must fail. */
static bool warn_or_fail(const watch_t *watch, const suspect_t *suspect, const char *finding)
{
    ompi_communicator_t *comm = suspect->module->comm;
    const bool fails = is_overdue(watch, settings.timeout, 0);
    phrase_t cause =
        phrase_of("no progress for %g s", fails ? settings.timeout : settings.watchdog);
    phrase_add_clause(&cause, finding);
    phrase_add_clause(
        &cause,
        phrase_of("rank %d waits %s", ompi_comm_rank(comm), describe_awaited(suspect).text).text);
    error_set("%s", cause.text);
    if (!fails && deserves_warning(watch, 0)) {
        show_call(HELP_CALL_WAITS, comm, suspect->name, suspect->claim.number);
        gpuring.notices.last_warning = clock_coarse_seconds();
        if (finding[0] != '\0') {
            notice_send_to_all(suspect->module, (notice_t){.kind = NOTICE_WARNED});
        }
    }
    return !fails;
}

static bool conclude_roll_call(watch_t *watch, const suspect_t *suspect)
{
    module_t *module = suspect->module;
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
        return warn_or_fail(watch, suspect, result.trouble.text);
    }
    if (suspect->mark_awaited == NULL) {
        watch->idle = 0; /* progress inside the underlying component cannot be seen */
        return true;
    }
    return warn_or_fail(watch, suspect, "all ranks have arrived");
}

/* Higher ranks hold back, and so do all while another is asking. So few ask, and not all ask all.
 */
static double delay_before_asking(const module_t *module)
{
    const int rank = ompi_comm_rank(module->comm);
    const double pause = 2 * roll_call_seconds(module->comm);
    const bool was_asked = clock_coarse_seconds() - module->roll_call.last_asked < pause;
    return 0.05 * log2(1 + rank) + 0.001 * rank + (was_asked ? pause : 0);
}

static bool inspect(watch_t *watch, const suspect_t *suspect)
{
    module_t *module = suspect->module;
    const uint64_t number = suspect->claim.number;
    module->roll_call.waiting = suspect->claim;
    notices_poll_own(module);
    if (number != 0 && module->lone_error.number == number) {
        return fail_as_told(&module->lone_error);
    }
    if (!check_for_short_twin(module, &suspect->claim)) {
        return false;
    }
    if (suspect->look != NULL && !suspect->look(suspect->context)) {
        return false;
    }
    count_idle_time(watch, module);
    if (watch->roll_call_ends > 0) {
        const bool is_over =
            watch->idle >= watch->roll_call_ends || module->roll_call.unanswered == 0;
        return !is_over || conclude_roll_call(watch, suspect);
    }
    const double delay = delay_before_asking(module);
    if (roll_call_is_running(&module->roll_call) ||
        !(is_overdue(watch, settings.timeout, delay) || deserves_warning(watch, delay))) {
        return true;
    }
    if (!roll_call_begin(module, &suspect->claim)) {
        return warn_or_fail(watch, suspect, "");
    }
    watch->roll_call_ends = watch->idle + roll_call_seconds(module->comm);
    return true;
}

bool watch_inspect(watch_t *watch, const suspect_t *suspect)
{
    engine_lock();
    const bool ok = inspect(watch, suspect);
    engine_unlock();
    return ok;
}

/* This thread is inside the call, which cannot be made to return. */
static void watch_underlying_call(void)
{
    underlying_call_t *own = own_underlying_call();
    if (!is_inside_underlying(own) || !watch_is_due(&own->watch)) {
        return;
    }
    const call_t *call = own->call;
    const uint64_t number = call->number;
    suspect_t suspect = {call->module, call_name(call),
                         .claim = {number, .settings = settings.fingerprints}};
    if (number != 0) {
        suspect.claim.signature = signature_of(
            call, call->op != NULL ? reduction_for(call->op, call->receive.type) : REDUCTION_NONE);
    }
    if (!inspect(&own->watch, &suspect)) {
        error_raise(call->module, number, 0);
        stop_for_call(call->comm, call_name(call), number);
    }
}

int watchdog_poll(void)
{
    /* It runs inside every short call's wait, where even a look at the clock would show. */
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
