/*
 * Finds a task's memory, and the path to and from each of its partners.
 *
 * A rank on a GPU sets a window aside in its pool, and tells its partners in the node: it arrives.
 * Once it has heard from them, it knows into whose windows it writes, and who writes into its own.
 * All else goes through UCX. A rank on the host announces nothing, so that a call among such ranks
 * costs no further message. It only answers an arrival, and its offers say what it is.
 *
 * For one_launch, a rank takes a window for flagged words if it can, and a plain one otherwise.
 * Writers use whichever their reader has, so no rank needs to know about any edges but its own.
 */
#ifndef GPURING_ENGINE_RESERVATION_H
#define GPURING_ENGINE_RESERVATION_H

#include "engine/layout.h"
#include "transport/lease.h"
#include "transport/protocol.h"

typedef enum {
    RESERVATION_WANTS_ROOM,
    RESERVATION_AWAITS_PARTNERS,
    RESERVATION_WANTS_MORE_ROOM, /* for the messages of partners that turned out not to be mapped */
    RESERVATION_COMPLETE,
} reservation_stage_t;

/* What a partner in the node has said. */
typedef struct {
    bool has_arrived;
    uint64_t resources; /* 0 for the host */
    uint64_t pool;      /* of the window that this rank may write to, or 0 */
    size_t window_offset;
} partner_news_t;

typedef struct {
    layout_t *layout;
    reservation_stage_t stage;
    partner_news_t *news; /* NULL unless this rank arrives */
    int partners_settled;
    bool shares_gpu;    /* with a partner */
    bool paths_changed; /* from those that the memory was reserved for */

    lease_t *lease;
    bool has_announced; /* to some partners at least */
    ucp_mem_h registrations[MEMORY_KINDS];
    bool found_no_room;
    uint64_t returns_seen; /* at that time */
} reservation_t;

/* It starts zeroed. Release it even if this fails. */
bool reservation_begin(reservation_t *reservation, layout_t *layout);

/* Goes as far as it can. An urgent one takes memory outside the pools rather than wait. */
bool reservation_progress(reservation_t *reservation, bool urgent, bool *busy);

static inline bool reservation_is_complete(const reservation_t *reservation)
{
    return reservation->stage == RESERVATION_COMPLETE;
}

bool reservation_accept(reservation_t *reservation, int partner, const arrival_t *arrival);
void reservation_note_host(reservation_t *reservation, int partner);

void reservation_mark_awaited(const reservation_t *reservation, bool *awaited);

/*
 * Returns the paths that were taken, and leaves each with its peer, for gpuring-doctor. If one was
 * a slow path, sets `obstacle` to the reason.
 */
unsigned reservation_note_paths(const reservation_t *reservation, const char **obstacle);
bool reservation_overflows(const reservation_t *reservation);

/* Once it is complete: why this rank must run a call of one_launch cycle by cycle, or NULL. */
const char *reservation_why_in_cycles(const reservation_t *reservation);

/* For the log, of a partner with which some data goes through UCX. */
const char *reservation_why_unmapped(const reservation_t *reservation, int index);

void reservation_release(reservation_t *reservation, bool has_failed);

static inline peer_t *peer_of(const task_t *task, const partner_t *partner)
{
    return task->team->peers[partner->rank];
}

static inline envelope_t envelope_for(const task_t *task, const partner_t *partner)
{
    return (envelope_t){task->team->worker->process,
                        peer_of(task, partner)->team,
                        task_sequence_with(task, partner->rank),
                        task->round,
                        task->team->rank,
                        task->signature};
}

#endif
