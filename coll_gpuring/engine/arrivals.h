/*
 * What a task and its peers in the node tell each other, in the records of their links
 * (node/link.h): their arrivals, the trials of new mappings with their verdicts, and their signals.
 *
 * A rank arrives at each linked peer, and says where its buffers lie. On a GPU it also names
 * that peer's part of its window.
 */
#ifndef GPURING_ENGINE_ARRIVALS_H
#define GPURING_ENGINE_ARRIVALS_H

#include "engine/layout.h"
#include "transport/lease.h"
#include "transport/mapping.h"

/* What is known of one peer. */
typedef struct {
    posting_t posting;
    bool has_arrived;
    bool is_on_host;
    bool is_beyond_bridge; /* and both prefer the way through the host */
    cell_queue_t cells;
    remote_window_t window;            /* the peer's */
    mapping_state_t inbound, outbound; /* of the mappings through which each writes to the other */
} peer_news_t;

/* It starts zeroed, and can serve one task after another. */
typedef struct {
    layout_t *layout;
    lease_t *lease;
    peer_news_t *news;
    reusable_t memory;
    uint64_t news_seen;      /* see team_news */
    bool takes_turns_on_gpu; /* with a peer that shares it */
} arrivals_t;

/*
 * To a mapped peer: the sender has written all that these cycles write, and read all that they
 * read. To one that lends it cells: the sender has opened them.
 */
typedef struct {
    cycle_t cycles;
    bool has_stalled; /* its one launch gave up waiting, so it now needs signals */
} signal_t;

/* End them even if this fails. */
bool arrivals_begin(arrivals_t *arrivals, layout_t *layout, lease_t *lease);

/* Once the lease has its window, or goes without. */
bool arrivals_post(arrivals_t *arrivals);

/* Takes the arrivals that have come. Only after arrivals_post. */
bool arrivals_look(arrivals_t *arrivals, bool *busy);

/* Gives and takes verdicts, and sets `settled` once no peer is awaited. */
bool arrivals_settle(arrivals_t *arrivals, bool *settled);
bool arrivals_await(const arrivals_t *arrivals, int peer);

/* Until the first signal, a peer has finished no cycle. */
void arrivals_signal(const arrivals_t *arrivals, int peer, int pipeline, signal_t signal);
signal_t arrivals_read_signal(const arrivals_t *arrivals, int peer, int pipeline);

/*
 * When the task's kernels have ended. After a failure, and for a fixed task, the lease must wait
 * for the peers that may still write to its window.
 */
void arrivals_end(arrivals_t *arrivals, bool awaits_writers);

static inline peer_t *team_member(const task_t *task, const task_peer_t *peer)
{
    return task->team->peers[peer->rank];
}

/* Whether this rank arrives at the peer, and waits for the peer's arrival. */
static inline bool exchanges_arrivals(const task_t *task, const task_peer_t *peer)
{
    return team_member(task, peer)->link != NULL && peer_has_data(peer);
}

#endif
