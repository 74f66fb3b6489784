/*
 * Finds a task's memory. A rank on a GPU sets a window aside in its pool, and every rank arrives
 * (arrivals.h). Once it has heard from its partners in the node, and has the connections that it
 * needs, it knows its paths (paths.h), and takes what else those need.
 *
 * For one_launch, a rank takes a window for flagged words if it can, and a plain one otherwise.
 * Writers use whichever their reader has, so no rank needs to know about any edges but its own.
 */
#ifndef GPURING_ENGINE_RESERVATION_H
#define GPURING_ENGINE_RESERVATION_H

#include "engine/arrivals.h"

typedef enum {
    RESERVATION_WANTS_ROOM,
    RESERVATION_AWAITS_PARTNERS,
    RESERVATION_WANTS_MORE_ROOM, /* for the messages of partners that turned out not to be mapped */
    RESERVATION_COMPLETE,
} reservation_stage_t;

/* It starts zeroed, and can serve one task after another. */
typedef struct {
    layout_t *layout;
    reservation_stage_t stage;
    arrivals_t arrivals;
    bool paths_changed; /* from those that the memory was reserved for */

    lease_t *lease;
    ucp_mem_h registrations[MEMORY_KINDS];
    bool found_no_room;
    uint64_t returns_seen; /* at that time */
} reservation_t;

/* End it even if this fails. */
bool reservation_begin(reservation_t *reservation, layout_t *layout);

/* Goes as far as it can. An urgent one takes memory outside the pools rather than wait. */
bool reservation_progress(reservation_t *reservation, bool urgent, bool *busy);

static inline bool reservation_is_complete(const reservation_t *reservation)
{
    return reservation->stage == RESERVATION_COMPLETE;
}

void reservation_mark_awaited(const reservation_t *reservation, bool *awaited);
bool reservation_overflows(const reservation_t *reservation);

/* Once it is complete: why this rank must run a call of one_launch cycle by cycle, or NULL. */
const char *reservation_why_in_cycles(const reservation_t *reservation);

/* When the task's kernels have ended. */
void reservation_end(reservation_t *reservation, bool has_failed);

/* After its last task. */
void reservation_release(reservation_t *reservation);

#endif
