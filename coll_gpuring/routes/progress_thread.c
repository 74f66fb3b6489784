#include "routes/progress_thread.h"

#include <assert.h>
#include <math.h>
#include <sys/prctl.h>

#include "comm/context.h"
#include "ompi/output.h"
#include "settings/current.h"
#include "support/clock.h"
#include "support/log.h"
#include "support/recycling.h"
#include "transport/process_state.h"
#include "transport/protocol.h"

enum {
    /* A shorter call is over in about the time that waking a thread takes. */
    LEAST_GAINING_BYTES = 128 << 10
};

/*
 * Neither UCX's shared memory nor a CUDA event can wake the thread, so it polls. It may share a
 * core with the program, and therefore naps, for longer the longer nothing has happened.
 */
static const double spin_seconds = 50e-6;
static const double nap_share = 1.0 / 8;
static const double shortest_nap = 20e-6, longest_nap = 500e-6;
/* It naps on for this long after the last call, which spares the next one a system call. */
static const double doze_seconds = 5e-3;

static _Thread_local bool is_this_thread;

bool is_progress_thread(void)
{
    return is_this_thread;
}

static void leave_list(scheduled_t *scheduled, module_t *module)
{
    TAILQ_REMOVE(&module->handed_over, scheduled, with_thread);
    scheduled->keeper = KEPT_FOR_PROGRAM;
    if (TAILQ_EMPTY(&module->handed_over)) {
        LIST_REMOVE(module, with_thread);
    }
}

/* After an error, the program's thread alone decides which calls go on. */
static void advance_calls(module_t *module, bool *busy)
{
    for (scheduled_t *scheduled = TAILQ_FIRST(&module->handed_over), *next; scheduled != NULL;
         scheduled = next) {
        next = TAILQ_NEXT(scheduled, with_thread);
        const bool has_failed = module->failed || module->scheduled_error.sequence != 0;
        if (!has_failed && !scheduled_has_turn(scheduled->operation)) {
            return;
        }
        if (has_failed || !scheduled_advance_alone(scheduled->operation, busy)) {
            leave_list(scheduled, module);
        }
    }
}

/* A call that has ended here may still owe a peer an acknowledgement, or the end of a message. */
static bool take_turn(void)
{
    bool busy = false;
    if (LIST_EMPTY(&gpuring.thread.modules) && gpuring.worker.has_had_offers) {
        (void)transport_progress(&gpuring.worker, &busy); /* an error persists */
    }
    for (module_t *module = LIST_FIRST(&gpuring.thread.modules), *next; module != NULL;
         module = next) {
        next = LIST_NEXT(module, with_thread);
        advance_calls(module, &busy);
    }
    return busy;
}

static void nap(double seconds)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL);
}

static void sleep_until_needed(void)
{
    progress_thread_t *thread = &gpuring.thread;
    pthread_mutex_lock(&thread->lock);
    while (thread->calls == 0 && !thread->must_stop) {
        pthread_cond_wait(&thread->has_calls, &thread->lock);
    }
    pthread_mutex_unlock(&thread->lock);
}

static void *run(void *unused)
{
    (void)unused;
    progress_thread_t *thread = &gpuring.thread;
    is_this_thread = true;
    output_bypass_open_mpi();
    (void)prctl(PR_SET_TIMERSLACK, 1000); /* in nanoseconds; the default would triple a short nap */
    float_mode_t creators;
    float_mode_enter_default(&creators);

    double last_work = clock_seconds();
    double last_call = last_work;
    while (!thread->must_stop) {
        /* While the program polls, a second poller would only get in its way. */
        const bool has_calls = thread->calls > 0;
        const bool has_turn =
            has_calls && !atomic_exchange(&gpuring.lock_was_wanted, false) && engine_try_lock();
        const bool busy = has_turn && take_turn();
        if (has_turn) {
            engine_unlock();
        }
        const double now = clock_seconds();
        last_work = busy ? now : last_work;
        last_call = has_calls ? now : last_call;
        if (now - last_call > doze_seconds) {
            sleep_until_needed();
            last_work = last_call = clock_seconds();
        } else if (!has_turn || now - last_work > spin_seconds) {
            nap(fmin(fmax((now - last_work) * nap_share, shortest_nap), longest_nap));
        }
    }
    return NULL;
}

/* It inherits the creator's signal mask, and must take none of the program's signals. */
static bool start(void)
{
    process_state_t programs;
    if (!process_state_set_aside(&programs, NULL, NULL)) {
        return false;
    }
    if (!several_threads_run) {
        several_threads_run = true;
    }
    const int status = pthread_create(&gpuring.thread.handle, NULL, run, NULL);
    gpuring.thread.is_running = status == 0;
    if (gpuring.thread.is_running) {
        (void)pthread_setname_np(gpuring.thread.handle, "gpuring"); /* only for debuggers */
    }
    return process_state_restore(&programs) &&
           (status == 0 || FAIL("pthread_create failed: %s", strerror(status)));
}

static bool ensure_running(void)
{
    progress_thread_t *thread = &gpuring.thread;
    if (!thread->is_running && !thread->has_failed) {
        if (start()) {
            LOG(VERBOSE_START, "started the progress thread");
        } else {
            LOG(VERBOSE_START, "could not start the progress thread: %s", error_cause());
            thread->has_failed = !thread->is_running;
        }
    }
    return thread->is_running;
}

/* The relay, and packing on the host, are Open MPI's work. */
static bool needs_open_mpi(const operation_t *operation)
{
    const staging_t *staging = &operation->staging;
    const bool packs_by_tile = staging->send.goes_by_tile || staging->receive.goes_by_tile;
    const scheduled_t *scheduled = &operation->scheduled;
    return (scheduled->executing && execution_uses(&scheduled->execution, CARRIER_RELAY)) ||
           (packs_by_tile && call_gpu(operation->tiled) == NULL);
}

static bool gains(const operation_t *operation)
{
    if (settings.progress_thread != THREAD_AUTO) {
        return settings.progress_thread == THREAD_ON;
    }
    const call_t *call = operation->tiled;
    return MAX(call->send.bytes, call->receive.bytes) >= LEAST_GAINING_BYTES;
}

static void wake(void)
{
    pthread_mutex_lock(&gpuring.thread.lock);
    pthread_cond_signal(&gpuring.thread.has_calls);
    pthread_mutex_unlock(&gpuring.thread.lock);
}

/* The short calls before a long one go along, or its turn might never come. */
static void hand_over_earlier_calls(scheduled_t *scheduled)
{
    scheduled_t *later = scheduled;
    for (scheduled_t *earlier = TAILQ_PREV(scheduled, scheduled_queue, queue);
         earlier != NULL && earlier->keeper == KEPT_BY_PROGRAM;
         earlier = TAILQ_PREV(earlier, scheduled_queue, queue)) {
        const operation_t *operation = earlier->operation;
        if (earlier->is_connected && operation->call->form != FORM_BLOCKING &&
            !needs_open_mpi(operation)) {
            earlier->keeper = KEPT_BY_THREAD;
            TAILQ_INSERT_BEFORE(later, earlier, with_thread);
            gpuring.thread.calls++;
            later = earlier;
        }
    }
}

void progress_thread_hand_over(operation_t *operation)
{
    scheduled_t *scheduled = &operation->scheduled;
    module_t *module = operation->call->module;
    assert(engine_is_held() && operation->call->form != FORM_BLOCKING);
    /* A short call goes along with long ones, or it could hold up those behind it. */
    if (scheduled->keeper != KEPT_BY_PROGRAM || needs_open_mpi(operation) ||
        !(gpuring.thread.calls > 0 || gains(operation)) || !ensure_running()) {
        return;
    }
    scheduled->keeper = KEPT_BY_THREAD;
    if (TAILQ_EMPTY(&module->handed_over)) {
        LIST_INSERT_HEAD(&gpuring.thread.modules, module, with_thread);
    }
    const bool was_idle = gpuring.thread.calls++ == 0;
    /* The thread stops at the first call whose turn has not come. Only a queued one's may not have.
     */
    if (scheduled->is_queued) {
        TAILQ_INSERT_TAIL(&module->handed_over, scheduled, with_thread);
        hand_over_earlier_calls(scheduled);
    } else {
        TAILQ_INSERT_HEAD(&module->handed_over, scheduled, with_thread);
    }
    if (was_idle) {
        wake();
    }
}

void progress_thread_take_back(operation_t *operation)
{
    scheduled_t *scheduled = &operation->scheduled;
    assert(engine_is_held());
    if (scheduled->keeper == KEPT_BY_THREAD) {
        leave_list(scheduled, operation->call->module);
    }
    if (scheduled->keeper == KEPT_FOR_PROGRAM) {
        gpuring.thread.calls--;
    }
    scheduled->keeper = KEPT_BY_PROGRAM;
}

void progress_thread_forget(module_t *module)
{
    while (!TAILQ_EMPTY(&module->handed_over)) {
        progress_thread_take_back(TAILQ_FIRST(&module->handed_over)->operation);
    }
}

void progress_thread_take_over(void)
{
    atomic_store_explicit(&gpuring.lock_was_wanted, false, memory_order_relaxed);
}

void progress_thread_stop(void)
{
    if (gpuring.thread.is_running) {
        gpuring.thread.must_stop = true;
        wake();
        pthread_join(gpuring.thread.handle, NULL);
        gpuring.thread.is_running = false;
    }
}
