#include "progress/drive.h"

#include "operation/outcome.h"
#include "progress/watchdog.h"
#include "support/clock.h"

enum {
    SHORT_CALLS_PER_PROGRESS = 16
};

void drive_start(operation_t *operation)
{
    if (is_observed(&operation->call) && operation->routing.route != ROUTE_ROUNDS) {
        operation->start_time = clock_seconds();
        operation->waits = (waits_t){0};
    }
    operation_start(operation);
}

/* Without memory for the list, the wait counts as transfer. */
__attribute__((noinline)) static void note_waits(operation_t *operation, bool busy)
{
    if (!waits_note_poll(&operation->waits, busy)) {
        return;
    }
    bool *awaited = operation_list_awaited(operation);
    if (awaited != NULL) {
        waits_note_awaited(&operation->waits, awaited, ompi_comm_size(operation->call.comm));
    }
    free(awaited);
}

bool drive_poll(operation_t *operation)
{
    bool busy = operation_progress(operation);
    if (!operation_is_over(operation) && !watchdog_check(operation)) {
        operation_fail(operation);
        busy = true;
    }
    if (operation->start_time > 0 && trace_is_on()) {
        note_waits(operation, busy);
    }
    if (!operation_is_over(operation)) {
        return busy;
    }
    if (operation->watch.last_look != 0) {
        watchdog_forget(operation);
    }
    if (operation->start_time > 0) {
        outcome_publish(operation, clock_seconds() - operation->start_time);
        operation->start_time = 0;
    }
    return true;
}

void let_messages_move(const operation_t *operation)
{
    if (operation->routing.route != ROUTE_SHORT) {
        return;
    }
    atomic_uint *count = &operation->call.module->short_calls;
    const unsigned calls = atomic_load_explicit(count, memory_order_relaxed) + 1;
    atomic_store_explicit(count, calls, memory_order_relaxed);
    if (calls % SHORT_CALLS_PER_PROGRESS == 0) {
        opal_progress();
    }
}

__attribute__((flatten)) void drive_to_end(operation_t *operation)
{
    drive_start(operation);
    do {
        /* The program's own messages must move too, and this is where Open MPI yields. */
        if (!drive_poll(operation)) {
            opal_progress();
        }
    } while (!operation_is_over(operation));
    let_messages_move(operation);
}
