#include "operation/rounds/watch.h"

#include <inttypes.h>

#include "errors/display.h"
#include "errors/failure.h"
#include "settings/current.h"
#include "support/clock.h"
#include "transport/process_state.h"

enum {
    LOOK_NANOSECONDS = 50 * 1000 * 1000,
    SECOND_NANOSECONDS = 1000 * 1000 * 1000
};

/* All ranks have queued their last round before MPI_Finalize, so a long wait there is in vain. */
static const double finalize_seconds = 10;

typedef enum {
    REQUEST_IN_USE,
    REQUEST_ENDED,
    REQUEST_FREED
} request_state_t;

struct round_watch {
    LIST_ENTRY(round_watch) link;
    const call_t *call;
    const arrivals_t *arrivals;
    round_status_t *status;
    atomic_bool errors_are_fatal;

    /* The watcher's lock guards the rest. */
    uint64_t wait; /* the last that a kernel has reported */
    double wait_start;
    bool has_warned;
    _Atomic request_state_t state;
    error_record_t error;
};

static struct {
    pthread_mutex_t
        turn; /* of those that open and close watches, and so start and join the thread */
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    pthread_t thread;
    LIST_HEAD(, round_watch) watches;
    bool is_finalizing;
} watcher = {.turn = PTHREAD_MUTEX_INITIALIZER,
             .lock = PTHREAD_MUTEX_INITIALIZER,
             .has_changed = PTHREAD_COND_INITIALIZER};

/* Peers read a rank's state, and how many rounds it has begun, where a pipeline has its signals. */
static void tell_peers(const round_watch_t *watch)
{
    const layout_t *layout = watch->arrivals->layout;
    const uint32_t begun =
        __atomic_load_n(&watch->status->next_round, __ATOMIC_RELAXED) - FIRST_ROUND;
    for (int i = 0; i < layout->task->plan->peer_count; i++) {
        if (peer_has_data(&layout->peers[i])) {
            posting_set_counter(&watch->arrivals->news[i].posting, 0,
                                (uint64_t)watch->state << 32 | begun);
        }
    }
}

typedef struct {
    string_t absent; /* the peers that have not begun the round */
    int absent_count;
    int ended, gone; /* a peer whose rounds were ended, and an absent one that never comes; or -1 */
} attendance_list_t;

static attendance_list_t ask_peers(const round_watch_t *watch, uint32_t round)
{
    const layout_t *layout = watch->arrivals->layout;
    attendance_list_t list = {.ended = -1, .gone = -1};
    for (int i = 0; i < layout->task->plan->peer_count; i++) {
        const task_peer_t *peer = &layout->peers[i];
        if (!peer_has_data(peer)) {
            continue;
        }
        const uint64_t word = posting_peers_counter(&watch->arrivals->news[i].posting, 0);
        const bool is_absent = (int32_t)((uint32_t)word - round) < 0;
        if (is_absent) {
            string_list(&list.absent, string_of("%d", peer->rank).text);
            list.absent_count++;
        }
        if (word >> 32 == REQUEST_ENDED) {
            list.ended = peer->rank;
        } else if (word >> 32 == REQUEST_FREED && is_absent) {
            list.gone = peer->rank;
        }
    }
    return list;
}

static void end_rounds(round_watch_t *watch)
{
    if (watch->state == REQUEST_IN_USE) {
        watch->error = *last_error();
        watch->state = REQUEST_ENDED;
        __atomic_store_n(&watch->status->must_end, 1, __ATOMIC_RELAXED);
    }
}

static string_t describe_absent(const attendance_list_t *list)
{
    if (list->absent_count == 0) {
        return string_of("this rank's peers have all begun it");
    }
    return string_of("rank%s %s never arrived", list->absent_count > 1 ? "s" : "",
                     list->absent.text);
}

static void describe_delay(double seconds, uint32_t round, const attendance_list_t *list)
{
    error_set("no progress for %g s in round %" PRIu32 " on its stream; %s", seconds, round,
              describe_absent(list).text);
}

static double timeout_seconds(void)
{
    if (watcher.is_finalizing && (settings.timeout == 0 || settings.timeout > finalize_seconds)) {
        return finalize_seconds;
    }
    return settings.timeout;
}

/* For a round that waits. False, with the cause as the error, if it must end. */
static bool may_wait_on(round_watch_t *watch, double idle)
{
    const call_t *call = watch->call;
    const uint32_t round = (uint32_t)(watch->wait >> 32) - FIRST_ROUND + 1;
    const attendance_list_t list = ask_peers(watch, round);
    const double timeout = timeout_seconds();
    if (list.gone >= 0) {
        return FAIL("rank %d has freed the request, or left MPI, without round %" PRIu32, list.gone,
                    round);
    }
    if (timeout > 0 && idle >= timeout) {
        describe_delay(timeout, round, &list);
        return false;
    }
    if (list.ended >= 0) {
        return FAIL("rank %d has given up, and round %" PRIu32 " waits; %s", list.ended, round,
                    describe_absent(&list).text);
    }
    if (module_is_broken(call->module)) {
        return FAIL("another call has failed on this communicator during round %" PRIu32, round);
    }
    if (settings.watchdog > 0 && idle >= settings.watchdog && !watch->has_warned) {
        watch->has_warned = true;
        describe_delay(settings.watchdog, round, &list);
        show_error(HELP_CALL_WAITS, call->comm, describe_call(call).text);
    }
    return true;
}

/* With fatal errors the job stops while the kernels still wait, so that nothing uses their output.
 */
static void look_at(round_watch_t *watch)
{
    const uint64_t wait = __atomic_exchange_n(&watch->status->wait, 0, __ATOMIC_RELAXED);
    if (wait == 0 || watch->state != REQUEST_IN_USE) {
        return;
    }
    const double now = clock_seconds();
    if (wait != watch->wait) {
        watch->wait = wait;
        watch->wait_start = now;
        watch->has_warned = false;
    }
    if (may_wait_on(watch, now - watch->wait_start)) {
        return;
    }
    show_error(HELP_ROUND_ENDED, watch->call->comm, describe_call(watch->call).text);
    if (watch->errors_are_fatal && !watcher.is_finalizing) {
        stop_job();
    }
    end_rounds(watch);
}

static void *run(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&watcher.lock);
    while (!LIST_EMPTY(&watcher.watches)) {
        round_watch_t *watch;
        LIST_FOREACH (watch, &watcher.watches, link) {
            look_at(watch);
            tell_peers(watch);
        }
        struct timespec next;
        clock_gettime(CLOCK_REALTIME, &next);
        next.tv_sec += (next.tv_nsec + LOOK_NANOSECONDS) / SECOND_NANOSECONDS;
        next.tv_nsec = (next.tv_nsec + LOOK_NANOSECONDS) % SECOND_NANOSECONDS;
        (void)pthread_cond_timedwait(&watcher.has_changed, &watcher.lock, &next);
    }
    pthread_mutex_unlock(&watcher.lock);
    return NULL;
}

round_watch_t *round_watch_open(const call_t *call, const arrivals_t *arrivals,
                                round_status_t *status)
{
    round_watch_t *watch = allocate(1, sizeof *watch);
    if (watch == NULL) {
        return NULL;
    }
    *watch = (round_watch_t){.call = call, .arrivals = arrivals, .status = status};
    round_watch_note_handler(watch);
    pthread_mutex_lock(&watcher.turn);
    pthread_mutex_lock(&watcher.lock);
    const bool is_watched =
        !LIST_EMPTY(&watcher.watches) || start_own_thread(&watcher.thread, "gpuring-watch", run);
    if (is_watched) {
        LIST_INSERT_HEAD(&watcher.watches, watch, link);
    }
    pthread_mutex_unlock(&watcher.lock);
    pthread_mutex_unlock(&watcher.turn);
    if (!is_watched) {
        free(watch);
        return NULL;
    }
    return watch;
}

void round_watch_close(round_watch_t *watch)
{
    if (watch == NULL) {
        return;
    }
    pthread_mutex_lock(&watcher.turn);
    pthread_mutex_lock(&watcher.lock);
    if (watch->state == REQUEST_IN_USE) {
        watch->state = REQUEST_FREED;
    }
    tell_peers(watch);
    LIST_REMOVE(watch, link);
    const bool was_last = LIST_EMPTY(&watcher.watches);
    pthread_cond_signal(&watcher.has_changed);
    pthread_mutex_unlock(&watcher.lock);
    if (was_last) {
        pthread_join(watcher.thread, NULL);
    }
    pthread_mutex_unlock(&watcher.turn);
    free(watch);
}

void round_watch_note_handler(round_watch_t *watch)
{
    atomic_store_explicit(&watch->errors_are_fatal,
                          watch->call->comm->error_handler == MPI_ERRORS_ARE_FATAL,
                          memory_order_relaxed);
}

void round_watch_end(round_watch_t *watch)
{
    pthread_mutex_lock(&watcher.lock);
    end_rounds(watch);
    pthread_mutex_unlock(&watcher.lock);
}

bool round_watch_check(round_watch_t *watch)
{
    if (watch->state != REQUEST_ENDED) {
        return true;
    }
    return FAIL("its rounds were ended, and their output is spoilt: %s", watch->error.cause);
}

static void set_finalizing(bool is_finalizing)
{
    pthread_mutex_lock(&watcher.lock);
    watcher.is_finalizing = is_finalizing;
    pthread_mutex_unlock(&watcher.lock);
}

/* No other thread may be in MPI, so none opens or closes a watch. */
void round_watches_finish(const module_t *module)
{
    set_finalizing(true);
    for (round_watch_t *watch = LIST_FIRST(&watcher.watches), *next; watch != NULL; watch = next) {
        next = LIST_NEXT(watch, link);
        gpu_t *gpu = watch->arrivals->layout->task->gpu;
        if (module != NULL && watch->call->module != module) {
            continue;
        }
        if (gpu_is_alive(gpu) && !gpu_synchronise(gpu)) {
            round_watch_end(watch);
        }
        round_watch_close(watch);
    }
    set_finalizing(false);
}
