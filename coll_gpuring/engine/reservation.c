#include "engine/reservation.h"

#include <assert.h>

#include "engine/paths.h"
#include "memory/flagged_pool.h"
#include "support/error.h"
#include "transport/registration.h"

bool reservation_begin(reservation_t *reservation, layout_t *layout)
{
    *reservation =
        (reservation_t){layout, .arrivals = reservation->arrivals, .lease = reservation->lease};
    if (reservation->lease == NULL) {
        reservation->lease = lease_create();
    }
    if (reservation->lease == NULL) {
        return false;
    }
    if (!arrivals_begin(&reservation->arrivals, layout, reservation->lease)) {
        return false;
    }
    bool unused = false;
    if (!paths_choose(&reservation->arrivals, &unused)) {
        return false;
    }
    layout_place(layout);
    return true;
}

static void return_memory(reservation_t *reservation)
{
    for (memory_kind_t kind = 0; kind < MEMORY_KINDS; kind++) {
        allocation_return(&reservation->lease->memory[kind]);
    }
}

/* Takes both kinds or neither. */
static bool take_memory(reservation_t *reservation, bool urgent, bool *taken)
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
        return_memory(reservation);
    }
    return true;
}

/* What keeps one kernel from doing all of this rank's work, whatever its peers have; or NULL. */
static const char *own_obstacle_to_one_launch(const task_t *task)
{
    if (task->gpu == NULL) {
        return "the buffers are on the host";
    }
    if (task->buffers[BUFFER_INPUT].foreign || task->buffers[BUFFER_OUTPUT].foreign) {
        return "the two buffers are not on one GPU";
    }
    return task->repack_tile != NULL ? "a buffer is packed by tile" : NULL;
}

static bool expects_writers(const layout_t *layout)
{
    FOR_EACH_PARTNER (partner, layout) {
        if (partner->inbound == PATH_MAPPED) {
            return true;
        }
    }
    return false;
}

/* Leaves it empty if the pool has no room. Peers map only pools, and only those on the GPU. */
static bool take_window(reservation_t *reservation, bool *is_wanted)
{
    layout_t *layout = reservation->layout;
    const task_t *task = layout->task;
    const size_t bytes =
        task->mapping && expects_writers(layout) ? layout_divide_window(layout) : 0;
    *is_wanted = bytes > 0;
    if (*is_wanted && task->one_launch && own_obstacle_to_one_launch(task) == NULL &&
        !allocation_take_flagged(&reservation->lease->window, task->resources,
                                 layout_flagged_window_bytes(layout), &layout->epoch)) {
        return false;
    }
    if (!*is_wanted || layout->epoch != 0) {
        return true;
    }
    reservation->lease->window = (allocation_t){0};
    const pool_t *pool = resources_pool(task->resources, MEMORY_NEAR);
    if (pool == NULL) {
        return false;
    }
    *is_wanted = !pool->is_substitute;
    return !*is_wanted ||
           allocation_take(&reservation->lease->window, task->resources, MEMORY_NEAR, bytes, false);
}

/* An urgent call for whose window there is no room goes without. */
static bool take_window_and_memory(reservation_t *reservation, bool urgent, bool *taken)
{
    layout_t *layout = reservation->layout;
    bool wants_window;
    if (!take_window(reservation, &wants_window)) {
        return false;
    }
    layout->window = (uintptr_t)reservation->lease->window.memory;
    *taken = !wants_window || layout->window != 0 || urgent;
    if (*taken && !take_memory(reservation, urgent, taken)) {
        return false;
    }
    if (!*taken) {
        allocation_return(&reservation->lease->window);
    }
    return true;
}

/* TCP registers nothing, and Open MPI does it by itself. */
static void register_pools(reservation_t *reservation)
{
    unsigned paths = 0;
    FOR_EACH_PARTNER (partner, reservation->layout) {
        if (!partner->in_node && partner->carrier == CARRIER_UCX &&
            !reservation->layout->task->team->worker->sockets) {
            paths |= partner->inbound | partner->outbound;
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

static bool arrive(reservation_t *reservation, bool urgent, bool *done)
{
    if (!take_window_and_memory(reservation, urgent, done)) {
        return false;
    }
    return !*done || arrivals_post(&reservation->arrivals);
}

static bool awaits_ucx(const layout_t *layout)
{
    FOR_EACH_PARTNER (partner, layout) {
        if (paths_await_ucx(partner)) {
            return true;
        }
    }
    return false;
}

static bool await_partners(reservation_t *reservation, bool *busy, bool *done)
{
    arrivals_t *arrivals = &reservation->arrivals;
    bool have_arrived = false;
    if (!arrivals_look(arrivals, busy) || !arrivals_settle(arrivals, &have_arrived)) {
        return false;
    }
    if (!have_arrived) {
        return true;
    }
    if (!paths_choose(arrivals, &reservation->paths_changed)) {
        return false;
    }
    *done = !awaits_ucx(reservation->layout);
    if (*done && reservation->paths_changed) {
        return_memory(reservation);
        layout_place(reservation->layout);
    }
    return true;
}

/* Sets `done` at the end of the present stage. */
static bool advance(reservation_t *reservation, bool urgent, bool *busy, bool *done)
{
    switch (reservation->stage) {
    case RESERVATION_WANTS_ROOM:
        return arrive(reservation, urgent, done);
    case RESERVATION_AWAITS_PARTNERS:
        return await_partners(reservation, busy, done);
    default:
        *done = true;
        return !reservation->paths_changed || take_memory(reservation, urgent, done);
    }
}

bool reservation_progress(reservation_t *reservation, bool urgent, bool *busy)
{
    const task_t *task = reservation->layout->task;
    const pools_t *pools = task->resources->pools;
    if (!reservation_is_complete(reservation) && task->plan->peer_count > 0) {
        leases_progress(task->team->worker); /* which may make room */
    }
    if (reservation->found_no_room && !urgent && reservation->returns_seen == pools->returns) {
        return true;
    }
    reservation->found_no_room = false;
    while (!reservation_is_complete(reservation)) {
        bool done = false;
        if (!advance(reservation, urgent, busy, &done)) {
            return false;
        }
        if (!done) {
            reservation->found_no_room = reservation->stage != RESERVATION_AWAITS_PARTNERS;
            reservation->returns_seen = pools->returns;
            return true;
        }
        *busy = true;
        if (++reservation->stage == RESERVATION_COMPLETE) {
            register_pools(reservation);
        }
    }
    return true;
}

void reservation_mark_awaited(const reservation_t *reservation, bool *awaited)
{
    const plan_t *plan = reservation->layout->task->plan;
    for (int i = 0; i < plan->peer_count; i++) {
        awaited[plan->peers[i]] |= arrivals_await(&reservation->arrivals, i) ||
                                   paths_await_ucx(&reservation->layout->partners[i]);
    }
}

const char *reservation_why_in_cycles(const reservation_t *reservation)
{
    const layout_t *layout = reservation->layout;
    assert(reservation_is_complete(reservation) && layout->task->one_launch);
    if (own_obstacle_to_one_launch(layout->task) != NULL) {
        return own_obstacle_to_one_launch(layout->task);
    }
    FOR_EACH_PARTNER (partner, layout) {
        if (!partner_is_all_mapped(partner)) {
            return "a peer is not mapped";
        }
        if (partner->inbound != PATH_NONE && layout->epoch == 0) {
            return "there was no room for flagged words";
        }
        if (partner->outbound != PATH_NONE && partner->window_epoch == 0) {
            return "a peer takes no flagged words";
        }
    }
    return NULL;
}

bool reservation_overflows(const reservation_t *reservation)
{
    const bool lacks_window =
        reservation->lease->window.bytes > 0 && reservation->lease->window.memory == NULL;
    return lacks_window || reservation->lease->memory[MEMORY_NEAR].block != NULL ||
           reservation->lease->memory[MEMORY_PINNED].block != NULL;
}

void reservation_end(reservation_t *reservation, bool has_failed)
{
    arrivals_end(&reservation->arrivals, has_failed);
    if (reservation->lease != NULL && !lease_end(reservation->lease)) {
        reservation->lease = NULL;
    }
}

void reservation_release(reservation_t *reservation)
{
    lease_destroy(reservation->lease);
    free(reservation->arrivals.memory.memory);
}
