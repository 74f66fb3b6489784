#include "engine/reservation.h"

#include <assert.h>

#include "memory/flagged_pool.h"
#include "support/error.h"
#include "transport/mapping.h"
#include "transport/registration.h"

#define FOR_EACH_PARTNER(partner, layout)            \
    for (partner_t * (partner) = (layout)->partners; \
         (partner) < (layout)->partners + (layout)->task->plan->peer_count; (partner)++)

static bool exchanges_arrivals(const reservation_t *reservation, const partner_t *partner)
{
    return reservation->news != NULL && partner->in_node && partner_has_data(partner);
}

/* Between two GPUs of a node UCX would use a mapping of its own, and never know if it works. */
static bool needs_proof(const reservation_t *reservation, const partner_t *partner)
{
    const layout_t *layout = reservation->layout;
    return exchanges_arrivals(reservation, partner) &&
           reservation->news[partner - layout->partners].resources != 0 &&
           !peer_of(layout->task, partner)->endpoint->has_proven_mapping;
}

/* Over a socket, or without IPC, UCX would stage device memory in small synchronous copies. */
static bool find_reason_to_bounce(const reservation_t *reservation, const partner_t *partner,
                                  const char **reason)
{
    const task_t *task = reservation->layout->task;
    *reason = NULL;
    if (task->gpu == NULL) {
        return true;
    }
    if (peer_of(task, partner)->relay != NULL) {
        *reason = peer_of(task, partner)->why_relayed;
    } else if (partner->socket) {
        *reason = "the network is TCP";
    } else if (peer_of(task, partner)->endpoint->why_unmappable != NULL) {
        *reason = peer_of(task, partner)->endpoint->why_unmappable;
    } else if (task->resources->spares[MEMORY_NEAR].has_substituted) {
        *reason = resources_shortage(task->resources); /* UCX would want some of it too */
    } else if (probe_ucx(task->team->worker, task->resources)) {
        *reason = obstacle_to_peer(task->resources, partner->in_node);
    } else {
        return false;
    }
    /* UCX would log an error and hang, unless a NIC reads the data, on which strict may rely. */
    if (*reason == NULL && !peer_of(task, partner)->ucx_has_cuda &&
        (partner->in_node || !task->never_bounces)) {
        *reason = "a peer's UCX has no CUDA support";
    }
    if (*reason == NULL && needs_proof(reservation, partner)) {
        *reason = "no store to a peer's GPU has been seen to arrive yet";
    }
    return true;
}

/* For the data of one direction, which is not written into a window. */
static bool take_ucx_path(const reservation_t *reservation, partner_t *partner, path_t *path)
{
    const task_t *task = reservation->layout->task;
    const char *reason;
    if (!find_reason_to_bounce(reservation, partner, &reason)) {
        return false;
    }
    if (reason != NULL && task->never_bounces) {
        return FAIL("coll_gpuring_strict forbids moving GPU data through the host, to or from rank "
                    "%d: %s",
                    partner->rank, reason);
    }
    *path = reason != NULL ? PATH_BOUNCED : PATH_DIRECT;
    partner->obstacle = reason;
    return true;
}

/* Until a partner in the node has arrived, it is taken to be mapped. */
static bool assume_path(const reservation_t *reservation, partner_t *partner, size_t bytes,
                        path_t *path)
{
    if (bytes == 0) {
        return true;
    }
    *path = PATH_MAPPED;
    return exchanges_arrivals(reservation, partner) || take_ucx_path(reservation, partner, path);
}

bool reservation_begin(reservation_t *reservation, layout_t *layout)
{
    const task_t *task = layout->task;
    reservation->layout = layout;
    reservation->lease = lease_create();
    if (reservation->lease == NULL) {
        return false;
    }
    if (task->gpu != NULL && task->mapping) {
        reservation->news = allocate((size_t)task->plan->peer_count, sizeof *reservation->news);
        if (reservation->news == NULL) {
            return false;
        }
    }
    FOR_EACH_PARTNER (partner, layout) {
        partner->in_node = peer_of(task, partner)->in_node;
        partner->socket = peer_of(task, partner)->socket;
        if (!assume_path(reservation, partner, partner->inbound_bytes, &partner->inbound) ||
            !assume_path(reservation, partner, partner->outbound_bytes, &partner->outbound)) {
            return false;
        }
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

/* Leaves it empty if the pool has no room. Peers map only pools, and only those on the GPU. */
static bool take_window(reservation_t *reservation, bool *is_wanted)
{
    layout_t *layout = reservation->layout;
    const task_t *task = layout->task;
    const size_t bytes = reservation->news != NULL ? layout_divide_window(layout) : 0;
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

/* The ranks of an irregular call share no signature of their counts, so they compare them in pairs.
 */
static size_t bytes_with(const task_t *task, const partner_t *partner, buffer_t side)
{
    if (tiling_is_irregular(&task->tiling)) {
        return side == BUFFER_INPUT ? partner->bytes_sent : partner->bytes_received;
    }
    return side == BUFFER_INPUT ? partner->outbound_bytes : partner->inbound_bytes;
}

/* A new pool may be that of a context which has taken another's place. */
static bool export_once(worker_t *worker, pool_t *pool)
{
    if (pool->was_exported) {
        return true;
    }
    if (!mappings_retire_ended_contexts(worker)) {
        return false;
    }
    ipc_export(pool->memory, &pool->ipc_handle);
    pool->was_exported = true;
    return true;
}

static bool announce(const reservation_t *reservation, const partner_t *partner)
{
    const layout_t *layout = reservation->layout;
    const task_t *task = layout->task;
    const allocation_t *window = &reservation->lease->window;
    arrival_t arrival = {.bytes_to_send = bytes_with(task, partner, BUFFER_INPUT),
                         .bytes_to_receive = bytes_with(task, partner, BUFFER_OUTPUT)};
    if (task->gpu != NULL) {
        arrival.resources = task->resources->id;
        arrival.gpu = gpu_identity(task->gpu);
    }
    if (window->memory != NULL) {
        if (!export_once(task->team->worker, window->pool)) {
            return false;
        }
        arrival.pool = window->pool->id;
        arrival.handle = window->pool->ipc_handle;
        arrival.epoch = layout->epoch;
        arrival.window_offset = (size_t)(window->memory - window->pool->memory) +
                                bytes_in_window(partner->window_offset, layout->epoch);
        arrival.slot_bytes = layout->window_slot_bytes;
    }
    const envelope_t envelope = envelope_for(task, partner);
    return arrival_send(peer_of(task, partner), &envelope, &arrival);
}

static bool announce_to_all(reservation_t *reservation)
{
    reservation->has_announced = true;
    FOR_EACH_PARTNER (partner, reservation->layout) {
        if (exchanges_arrivals(reservation, partner) && !announce(reservation, partner)) {
            return false;
        }
    }
    return true;
}

bool reservation_accept(reservation_t *reservation, int index, const arrival_t *arrival)
{
    const task_t *task = reservation->layout->task;
    partner_t *partner = &reservation->layout->partners[index];
    if (arrival->bytes_to_send != bytes_with(task, partner, BUFFER_OUTPUT) ||
        arrival->bytes_to_receive != bytes_with(task, partner, BUFFER_INPUT)) {
        return fail_for_misfit(partner->rank);
    }
    if (reservation->news == NULL) {
        return announce(reservation, partner);
    }
    reservation->news[index] = (partner_news_t){true, .resources = arrival->resources};
    reservation->shares_gpu |= arrival->gpu == gpu_identity(task->gpu);
    if (arrival->pool == 0 || partner->outbound_bytes == 0) {
        return true;
    }
    reservation->news[index].pool = arrival->pool;
    reservation->news[index].window_offset = arrival->window_offset;
    partner->window_slot_bytes = arrival->slot_bytes;
    partner->window_epoch = (uint32_t)arrival->epoch;
    return mapping_open(peer_of(task, partner)->endpoint, partner->rank, task->resources, arrival);
}

void reservation_note_host(reservation_t *reservation, int partner)
{
    if (reservation->news != NULL) {
        reservation->news[partner].has_arrived = true;
    }
}

/* Of the mapping through which the partner writes into this rank's window. */
static mapping_state_t inbound_mapping(const reservation_t *reservation, const partner_t *partner)
{
    const layout_t *layout = reservation->layout;
    const partner_news_t *news = &reservation->news[partner - layout->partners];
    if (news->resources == 0 || layout->window == 0 || partner->inbound_bytes == 0) {
        return MAPPING_REFUSED;
    }
    return mapping_of_export(peer_of(layout->task, partner)->endpoint, news->resources,
                             reservation->lease->window.pool->id);
}

/* Likewise the other way. `window` is where this rank's part lies. */
static mapping_state_t outbound_mapping(const reservation_t *reservation, const partner_t *partner,
                                        uintptr_t *window)
{
    const task_t *task = reservation->layout->task;
    const partner_news_t *news = &reservation->news[partner - reservation->layout->partners];
    *window = 0;
    if (news->pool == 0) {
        return MAPPING_REFUSED;
    }
    char *pool;
    const mapping_state_t state =
        mapping_of_import(peer_of(task, partner)->endpoint, task->resources, news->pool, &pool);
    if (state == MAPPING_PROVEN) {
        *window = (uintptr_t)pool + news->window_offset;
    }
    return state;
}

static bool is_awaited(const reservation_t *reservation, const partner_t *partner)
{
    if (!exchanges_arrivals(reservation, partner)) {
        return false;
    }
    uintptr_t window;
    return !reservation->news[partner - reservation->layout->partners].has_arrived ||
           inbound_mapping(reservation, partner) == MAPPING_UNPROVEN ||
           outbound_mapping(reservation, partner, &window) == MAPPING_UNPROVEN;
}

static bool correct_path(reservation_t *reservation, partner_t *partner, bool is_mapped,
                         path_t *path)
{
    if (*path != PATH_MAPPED || is_mapped) {
        return true;
    }
    reservation->paths_changed = true;
    return take_ucx_path(reservation, partner, path);
}

static bool settle_paths(reservation_t *reservation, bool *settled)
{
    const layout_t *layout = reservation->layout;
    *settled = false;
    for (; reservation->partners_settled < layout->task->plan->peer_count;
         reservation->partners_settled++) {
        partner_t *partner = &layout->partners[reservation->partners_settled];
        if (!exchanges_arrivals(reservation, partner)) {
            continue;
        }
        if (is_awaited(reservation, partner)) {
            return true;
        }
        const bool is_written_to = inbound_mapping(reservation, partner) == MAPPING_PROVEN;
        const bool writes =
            outbound_mapping(reservation, partner, &partner->window) == MAPPING_PROVEN;
        if (!correct_path(reservation, partner, is_written_to, &partner->inbound) ||
            !correct_path(reservation, partner, writes, &partner->outbound)) {
            return false;
        }
    }
    *settled = true;
    return true;
}

/* TCP registers nothing, and Open MPI does it by itself. */
static void register_pools(reservation_t *reservation)
{
    unsigned paths = 0;
    FOR_EACH_PARTNER (partner, reservation->layout) {
        if (!partner->in_node && !partner->socket &&
            peer_of(reservation->layout->task, partner)->relay == NULL) {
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

/* Sets `done` at the end of the present stage. */
static bool advance(reservation_t *reservation, bool urgent, bool *done)
{
    switch (reservation->stage) {
    case RESERVATION_WANTS_ROOM:
        return take_window_and_memory(reservation, urgent, done) &&
               (!*done || announce_to_all(reservation));
    case RESERVATION_AWAITS_PARTNERS:
        if (!settle_paths(reservation, done)) {
            return false;
        }
        if (*done && reservation->paths_changed) {
            return_memory(reservation);
            layout_place(reservation->layout);
        }
        return true;
    default:
        *done = true;
        return !reservation->paths_changed || take_memory(reservation, urgent, done);
    }
}

bool reservation_progress(reservation_t *reservation, bool urgent, bool *busy)
{
    const pools_t *pools = reservation->layout->task->resources->pools;
    if (reservation->found_no_room && !urgent && reservation->returns_seen == pools->returns) {
        return true;
    }
    reservation->found_no_room = false;
    while (!reservation_is_complete(reservation)) {
        bool done = false;
        if (!advance(reservation, urgent, &done)) {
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
    FOR_EACH_PARTNER (partner, reservation->layout) {
        awaited[partner->rank] |= is_awaited(reservation, partner);
    }
}

unsigned reservation_note_paths(const reservation_t *reservation, const char **obstacle)
{
    const task_t *task = reservation->layout->task;
    unsigned paths = 0;
    FOR_EACH_PARTNER (partner, reservation->layout) {
        if (!partner_has_data(partner)) {
            continue;
        }
        peer_t *peer = peer_of(task, partner);
        if (peer->relay != NULL) {
            peer->last_path = PATH_RELAYED;
            peer->last_obstacle = peer->why_relayed;
            paths |= PATH_RELAYED;
        } else {
            peer->last_path = MAX(partner->inbound, partner->outbound); /* the slower */
            peer->last_obstacle = partner->obstacle;
            paths |= partner->inbound | partner->outbound;
        }
        *obstacle = peer->last_obstacle != NULL ? peer->last_obstacle : *obstacle;
    }
    return paths;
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

const char *reservation_why_unmapped(const reservation_t *reservation, int index)
{
    assert(reservation_is_complete(reservation));
    const task_t *task = reservation->layout->task;
    const partner_t *partner = &reservation->layout->partners[index];
    if (!partner->in_node) {
        return "it is on another node";
    }
    if (task->gpu == NULL) {
        return "this rank's buffers are on the host";
    }
    if (!task->mapping) {
        return "coll_gpuring_mapping is 0";
    }
    if (reservation->news[index].resources == 0) {
        return "its buffers are on the host";
    }
    if (peer_of(task, partner)->endpoint->loses_stores) {
        return "a trial store did not arrive";
    }
    if (peer_of(task, partner)->endpoint->why_unmappable != NULL) {
        return "the driver refused";
    }
    return "a pool had no room for a window";
}

bool reservation_overflows(const reservation_t *reservation)
{
    const bool lacks_window =
        reservation->lease->window.bytes > 0 && reservation->lease->window.memory == NULL;
    return lacks_window || reservation->lease->memory[MEMORY_NEAR].block != NULL ||
           reservation->lease->memory[MEMORY_PINNED].block != NULL;
}

static void recall_window(const reservation_t *reservation)
{
    const task_t *task = reservation->layout->task;
    /* An earlier call may go on, if this one has failed only because a later one has. */
    uint64_t failed_call = task->team->failed_call;
    if (!is_doomed_by(failed_call, task->sequence,
                      task->round > 0 || task->pair_sequences != NULL)) {
        failed_call = task->sequence;
    }
    FOR_EACH_PARTNER (partner, reservation->layout) {
        if (exchanges_arrivals(reservation, partner) && partner->inbound_bytes > 0) {
            lease_recall(reservation->lease, task->team, peer_of(task, partner), failed_call);
        }
    }
}

void reservation_release(reservation_t *reservation, bool has_failed)
{
    if (has_failed && reservation->has_announced && reservation->lease->window.memory != NULL) {
        recall_window(reservation);
    }
    lease_release(reservation->lease);
    free(reservation->news);
}
