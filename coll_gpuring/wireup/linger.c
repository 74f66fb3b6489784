#include "wireup/linger.h"

#include <assert.h>

#include "state/context.h"
#include "support/float_mode.h"
#include "wireup/relay.h"

/* Open MPI itself calls low-priority functions only every eighth time. */
enum {
    LONGEST_PAUSE = 64
};

static bool is_lingering;
static int pause_length;
static atomic_int pause_left; /* approximate under threads, which is good enough */

static void set_pause(int turns)
{
    pause_length = turns;
    atomic_store_explicit(&pause_left, turns, memory_order_relaxed);
}

static int poll_worker(void)
{
    const int left = atomic_load_explicit(&pause_left, memory_order_relaxed);
    if (left > 0) {
        atomic_store_explicit(&pause_left, left - 1, memory_order_relaxed);
        return 0;
    }
    /* Whoever holds the lock, perhaps this very thread, is polling the worker already. */
    if (!engine_try_lock()) {
        return 0;
    }
    bool busy = false;
    const float_mode_t programs = float_mode_enter_default();
    transport_progress(&gpuring.worker, &busy); /* an error persists, for the next call to report */
    relays_turn_down_offers(&busy);
    float_mode_restore(programs);
    set_pause(busy ? 0 : MIN(2 * pause_length + 1, LONGEST_PAUSE));
    engine_unlock();
    return busy;
}

void linger_begin(void)
{
    assert(engine_is_held());
    set_pause(0);
    if (!is_lingering && (gpuring.worker.handle != NULL || !LIST_EMPTY(&gpuring.relays))) {
        is_lingering = opal_progress_register_lp(poll_worker) == OPAL_SUCCESS;
    }
}

void linger_end(void)
{
    if (is_lingering) {
        opal_progress_unregister(poll_worker);
    }
    is_lingering = false;
}
