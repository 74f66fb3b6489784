/* The worker's progress between calls. */
#include "comm/context.h"

#include <assert.h>

#include "comm/relay.h"
#include "transport/protocol.h"

/* Open MPI itself calls low-priority functions only every eighth time. */
enum {
    LONGEST_PAUSE = 64
};

static void set_pause(int turns)
{
    gpuring.pause_length = turns;
    atomic_store_explicit(&gpuring.pause_left, turns, memory_order_relaxed);
}

static int poll_worker(void)
{
    const int left = atomic_load_explicit(&gpuring.pause_left, memory_order_relaxed);
    if (left > 0) {
        atomic_store_explicit(&gpuring.pause_left, left - 1, memory_order_relaxed);
        return 0;
    }
    /* Whoever holds the lock, perhaps this very thread, is polling the worker already. */
    if (!engine_try_lock()) {
        return 0;
    }
    bool busy = false;
    transport_progress(&gpuring.worker, &busy); /* an error persists, for the next call to report */
    relays_turn_down_offers(&busy);
    set_pause(busy ? 0 : MIN(2 * gpuring.pause_length + 1, LONGEST_PAUSE));
    engine_unlock();
    return busy;
}

void progress_linger(void)
{
    assert(engine_is_held());
    set_pause(0);
    if (!gpuring.is_lingering && (gpuring.worker.handle != NULL || !LIST_EMPTY(&gpuring.relays))) {
        gpuring.is_lingering = opal_progress_register_lp(poll_worker) == OPAL_SUCCESS;
    }
}

void progress_stop(void)
{
    if (gpuring.is_lingering) {
        opal_progress_unregister(poll_worker);
    }
}
