/*
 * Orders a pipeline's launches against those of its mapped peers. After a launch, a rank signals
 * how many cycles it has finished. A launch waits for the peers whose writes it reads, and for
 * those that have yet to read a slot that it writes again.
 */
#ifndef GPURING_ENGINE_SIGNALS_H
#define GPURING_ENGINE_SIGNALS_H

#include "engine/layout.h"

/* All in cycles. */
typedef struct {
    cycle_t finished;   /* how many the peer has signalled */
    cycle_t awaited;    /* how many the present cycle needs */
    cycle_t read_by[3]; /* how many it takes to read our last launches to it, the latest first */
    cycle_t told;       /* how many of ours it knows of, or is about to */
} peer_signals_t;

/* They start zeroed, and can serve one task after another. */
typedef struct {
    peer_signals_t *peers;
    reusable_t memory; /* of those */
    int missing;       /* peers that the present cycle is still waiting for */
    bool peer_has_stalled;
    ARRAY(int) owed; /* those that are signalled after it */
} signals_t;

/* Release them even if this fails. */
bool signals_create(signals_t *signals, const plan_t *plan);
void signals_release(signals_t *signals);

/* Finds whom a cycle waits for, and whom it signals. */
bool signals_open_cycle(signals_t *signals, const layout_t *layout, cycle_t cycle,
                        const work_list_t *work);

void signals_accept(signals_t *signals, int peer, cycle_t cycles);

static inline bool signals_await(const signals_t *signals, int peer)
{
    return signals->peers[peer].finished < signals->peers[peer].awaited;
}

#endif
