#include "progress/thread.h"

#include <math.h>
#include <sys/prctl.h>

#include "errors/failure.h"
#include "ompi/output.h"
#include "state/context.h"
#include "support/clock.h"
#include "support/float_mode.h"
#include "support/log.h"
#include "support/recycling.h"
#include "transport/process_state.h"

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
/* The thread naps on for this long after the last call, which spares the next one a system call. */
static const double doze_seconds = 5e-3;

static struct {
    pthread_mutex_t lock; /* of its start and its sleep */
    pthread_cond_t is_needed;
    pthread_t handle;
    bool is_running;
    atomic_int holds;
    atomic_bool must_stop;
} thread = {.lock = PTHREAD_MUTEX_INITIALIZER, .is_needed = PTHREAD_COND_INITIALIZER};

/* Returns how many calls it has advanced. After an error, the program's thread alone goes on. */
static int advance_calls(const module_t *module, bool *busy)
{
    int count = 0;
    operation_t *operation;
    TAILQ_FOREACH (operation, &module->queue.calls, link) {
        if (module_is_broken(module) || operation->admission == IN_LINE_WAITING) {
            break;
        }
        if (operation->suits_thread && operation->scheduled.state == SCHEDULED_CONNECTED) {
            scheduled_advance_alone(operation, busy);
            count++;
        }
    }
    return count;
}

static bool take_turn(void)
{
    bool busy = false;
    int count = 0;
    const module_t *module;
    LIST_FOREACH (module, &gpuring.busy_modules, queue.link) {
        count += advance_calls(module, &busy);
    }
    /* A call that has ended here may still owe a peer an acknowledgement or data. */
    if (count == 0 && gpuring.worker.has_had_offers) {
        (void)transport_progress(&gpuring.worker, &busy); /* an error persists */
    }
    return busy;
}

static void nap(double seconds)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL);
}

static void sleep_until_needed(void)
{
    pthread_mutex_lock(&thread.lock);
    while (thread.holds == 0 && !thread.must_stop) {
        pthread_cond_wait(&thread.is_needed, &thread.lock);
    }
    pthread_mutex_unlock(&thread.lock);
}

static void *run(void *unused)
{
    (void)unused;
    output_bypass_open_mpi();
    (void)prctl(PR_SET_TIMERSLACK, 1000); /* in nanoseconds; the default would triple a short nap */
    (void)float_mode_enter_default();

    double last_work = clock_seconds();
    double last_hold = last_work;
    while (!thread.must_stop) {
        const double now = clock_seconds();
        bool has_turn = false;
        if (thread.holds > 0) {
            last_hold = now;
            /* While the program polls, a second poller would only get in its way. */
            has_turn = engine_try_lock_politely();
        }
        if (has_turn) {
            if (take_turn()) {
                last_work = clock_seconds();
            }
            engine_unlock();
        }
        if (now - last_hold > doze_seconds) {
            sleep_until_needed();
            last_work = last_hold = clock_seconds();
        } else if (!has_turn || now - last_work > spin_seconds) {
            nap(fmin(fmax((now - last_work) * nap_share, shortest_nap), longest_nap));
        }
    }
    return NULL;
}

static void start(void)
{
    if (!several_threads_run) {
        several_threads_run = true;
    }
    thread.is_running = start_own_thread(&thread.handle, "gpuring", run);
    gpuring.lacks_progress_thread = !thread.is_running;
    if (thread.is_running) {
        LOG(VERBOSE_START, "started the progress thread");
    } else {
        LOG(VERBOSE_START, "could not start the progress thread: %s", error_cause());
    }
}

static bool gains(const call_t *call)
{
    if (settings.progress_thread != THREAD_AUTO) {
        return settings.progress_thread == THREAD_ON;
    }
    return MAX(call->send.bytes, call->receive.bytes) >= LEAST_GAINING_BYTES;
}

bool progress_thread_hold(const operation_t *operation)
{
    if (!gains(operation->scheduled.call)) {
        return false;
    }
    if (thread.holds++ > 0) {
        return true;
    }
    pthread_mutex_lock(&thread.lock);
    if (!thread.is_running && !gpuring.lacks_progress_thread) {
        start();
    }
    pthread_cond_signal(&thread.is_needed);
    pthread_mutex_unlock(&thread.lock);
    return true;
}

void progress_thread_release(void)
{
    thread.holds--;
}

void progress_thread_stop(void)
{
    if (!thread.is_running) {
        return;
    }
    pthread_mutex_lock(&thread.lock);
    thread.must_stop = true;
    pthread_cond_signal(&thread.is_needed);
    pthread_mutex_unlock(&thread.lock);
    pthread_join(thread.handle, NULL);
    thread.must_stop = false;
    thread.is_running = false;
}
