#include "comm/progress.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

#include "ompi/ompi.h"
#include "support/array.h"
#include "transport/protocol.h"

/* Open MPI itself calls low-priority functions only every eighth time. */
enum {
    LONGEST_PAUSE = 64
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool held;
static bool registered;
static int pause_length;
static atomic_int pause_left; /* approximate under threads, which is good enough */

void engine_lock(void)
{
    assert(!held); /* a callback that may run under the lock uses engine_enter */
    pthread_mutex_lock(&lock);
    held = true;
}

void engine_unlock(void)
{
    held = false;
    pthread_mutex_unlock(&lock);
}

bool engine_is_held(void)
{
    return held;
}

bool engine_enter(void)
{
    const bool enters = !held;
    if (enters) {
        engine_lock();
    }
    return enters;
}

void engine_leave(bool entered)
{
    if (entered) {
        engine_unlock();
    }
}

static int poll_worker(void)
{
    const int left = atomic_load_explicit(&pause_left, memory_order_relaxed);
    if (left > 0) {
        atomic_store_explicit(&pause_left, left - 1, memory_order_relaxed);
        return 0;
    }
    /* Whoever holds the lock, perhaps this very thread, is polling the worker already. */
    if (pthread_mutex_trylock(&lock) != 0) {
        return 0;
    }
    bool busy = false;
    transport_progress(&busy); /* its failure persists, and the next call reports it */
    pause_length = busy ? 0 : MIN(2 * pause_length + 1, LONGEST_PAUSE);
    atomic_store_explicit(&pause_left, pause_length, memory_order_relaxed);
    engine_unlock();
    return busy;
}

void progress_linger(void)
{
    assert(held);
    pause_length = 0;
    atomic_store_explicit(&pause_left, 0, memory_order_relaxed);
    if (!registered && worker.handle != NULL) {
        registered = opal_progress_register_lp(poll_worker) == OPAL_SUCCESS;
    }
}

void progress_stop(void)
{
    if (registered) {
        opal_progress_unregister(poll_worker);
        registered = false;
    }
}
