/*
 * Takes a task's working memory from the pools: on a GPU a window, which its peers in the node
 * write, and the slots and the scratch that its layout needs.
 *
 * For one_launch, a rank takes a window for flagged words if it can, and a plain one otherwise.
 * Writers use whichever their reader has, so no rank needs to know about any edges but its own.
 */
#ifndef GPURING_ENGINE_RESERVATION_H
#define GPURING_ENGINE_RESERVATION_H

#include "engine/layout.h"
#include "transport/lease.h"

/* It starts zeroed, and can serve one task after another. */
typedef struct {
    layout_t *layout;
    lease_t *lease;
    ucp_mem_h registrations[MEMORY_KINDS];
    bool found_no_room;
    uint64_t returns_seen; /* the pools' count of returns at that time */
} reservation_t;

/* End it even if this fails. */
bool reservation_begin(reservation_t *reservation, layout_t *layout);

/*
 * Takes all that the layout needs, or nothing. An urgent task does not wait for room: it goes
 * without a window, and takes the rest outside the pools.
 */
bool reservation_take(reservation_t *reservation, bool with_window, bool urgent, bool *taken);

/* Returns all but the window, before the layout is placed anew. */
void reservation_return_slots(reservation_t *reservation);

/* Registers the pools that a NIC is going to use. */
void reservation_register(reservation_t *reservation);

bool reservation_overflows(const reservation_t *reservation);

/* When the task's kernels have ended. */
void reservation_end(reservation_t *reservation);

#endif
