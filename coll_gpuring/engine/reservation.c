#include "engine/reservation.h"

#include "memory/fixed_pools.h"
#include "memory/flagged_pool.h"
#include "transport/registration.h"

bool reservation_begin(reservation_t *reservation, layout_t *layout)
{
    *reservation = (reservation_t){layout, .lease = reservation->lease};
    if (reservation->lease == NULL) {
        reservation->lease = lease_create();
    }
    return reservation->lease != NULL;
}

void reservation_return_slots(reservation_t *reservation)
{
    for (memory_kind_t kind = 0; kind < MEMORY_KINDS; kind++) {
        allocation_return(&reservation->lease->memory[kind]);
    }
}

/* Takes both kinds or neither. */
static bool take_slots(reservation_t *reservation, bool urgent, bool *taken)
{
    layout_t *layout = reservation->layout;
    *taken = true;
    for (memory_kind_t kind = 0; *taken && kind < MEMORY_KINDS; kind++) {
        allocation_t *allocation = &reservation->lease->memory[kind];
        const size_t bytes = layout_memory_bytes(layout, kind);
        if (bytes > 0 &&
            !allocation_take(allocation, layout->task->resources, kind, bytes, urgent)) {
            return false;
        }
        layout->memory[kind] = (uintptr_t)allocation->memory;
        *taken = bytes == 0 || allocation->memory != NULL;
    }
    if (!*taken) {
        reservation_return_slots(reservation);
    }
    return true;
}

static bool expects_writers(const layout_t *layout)
{
    FOR_EACH_PEER (peer, layout) {
        if (peer->inbound == PATH_MAPPED) {
            return true;
        }
    }
    return false;
}

/* Peers map only pools, and only those on the GPU. An urgent task may go without a window. */
static bool take_window(reservation_t *reservation, bool urgent, bool *taken)
{
    layout_t *layout = reservation->layout;
    const task_t *task = layout->task;
    allocation_t *window = &reservation->lease->window;
    if (!task->mapping || !expects_writers(layout)) {
        return true;
    }
    const size_t bytes = layout_divide_window(layout);
    if (task->one_launch && task_obstacle_to_one_launch(task) == NULL &&
        !allocation_take_flagged(window, task->resources, layout_flagged_window_bytes(layout),
                                 &layout->epoch)) {
        return false;
    }
    if (layout->epoch == 0) {
        *window = (allocation_t){0};
        const pool_t *pool = resources_pool(task->resources, MEMORY_LOCAL);
        if (pool == NULL) {
            return false;
        }
        if (pool->is_substitute) {
            return true;
        }
        if (!allocation_take(window, task->resources, MEMORY_LOCAL, bytes, false)) {
            return false;
        }
    }
    layout->window = (uintptr_t)window->memory;
    *taken = window->memory != NULL || urgent;
    return true;
}

/* The task goes without if the GPU has no room, and is then not mapped. */
static bool take_fixed(reservation_t *reservation)
{
    layout_t *layout = reservation->layout;
    allocation_t *window = &reservation->lease->window;
    assert(layout_memory_bytes(layout, MEMORY_PINNED) == 0);
    layout->epoch = layout->task->one_launch; /* each round has its own */
    layout_divide_window(layout);
    if (!allocation_take_fixed(window, layout->task->resources, layout_fixed_bytes(layout))) {
        return false;
    }
    layout_fix_at(layout, (uintptr_t)window->memory);
    return true;
}

bool reservation_take(reservation_t *reservation, bool with_window, bool urgent, bool *taken)
{
    const task_t *task = reservation->layout->task;
    const pools_t *pools = task->resources->pools;
    if (task->plan->peer_count > 0) {
        leases_progress(task->team->worker); /* which may make room */
    }
    if (task->is_fixed) {
        *taken = true;
        return take_fixed(reservation);
    }
    *taken = urgent || !reservation->found_no_room || reservation->returns_seen != pools->returns;
    if (!*taken) {
        return true;
    }
    if (with_window && !take_window(reservation, urgent, taken)) {
        return false;
    }
    if (*taken && !take_slots(reservation, urgent, taken)) {
        return false;
    }
    if (!*taken && with_window) {
        allocation_return(&reservation->lease->window);
    }
    reservation->found_no_room = !*taken;
    reservation->returns_seen = pools->returns;
    return true;
}

/* TCP registers nothing, and Open MPI does it by itself. */
void reservation_register(reservation_t *reservation)
{
    unsigned paths = 0;
    FOR_EACH_PEER (peer, reservation->layout) {
        if (!peer->in_node && peer->carrier == CARRIER_UCX &&
            !reservation->layout->task->team->worker->sockets) {
            paths |= peer->inbound | peer->outbound;
        }
    }
    for (memory_kind_t kind = 0; kind < MEMORY_KINDS; kind++) {
        pool_t *pool = reservation->lease->memory[kind].pool;
        if (pool != NULL && (paths & (kind == MEMORY_PINNED ? PATH_BOUNCED : PATH_DIRECT))) {
            reservation->registrations[kind] =
                registration_of(reservation->layout->task->team->worker, pool);
        }
    }
}

bool reservation_overflows(const reservation_t *reservation)
{
    const bool lacks_window =
        reservation->lease->window.bytes > 0 && reservation->lease->window.memory == NULL;
    return lacks_window || reservation->lease->memory[MEMORY_LOCAL].block != NULL ||
           reservation->lease->memory[MEMORY_PINNED].block != NULL;
}

void reservation_end(reservation_t *reservation)
{
    if (reservation->lease != NULL && !lease_end(reservation->lease)) {
        reservation->lease = NULL;
    }
}
