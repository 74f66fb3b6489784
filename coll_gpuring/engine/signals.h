/*
 * Orders a pipeline's launches against those of its mapped partners. After a launch, a rank signals
 * how many cycles it has finished. A launch waits for the partners whose writes it reads, and for
 * those that have yet to read a slot that it writes again.
 */
#ifndef GPURING_ENGINE_SIGNALS_H
#define GPURING_ENGINE_SIGNALS_H

#include "engine/layout.h"

/* All in cycles. */
typedef struct {
    cycle_t finished;   /* how many the partner has signalled */
    cycle_t awaited;    /* how many the present cycle needs */
    cycle_t read_by[3]; /* how many it takes to read our last launches to it, the latest first */
    cycle_t told;       /* how many of ours it knows of, or is about to */
} partner_signals_t;

/* They start zeroed, and can serve one task after another. */
typedef struct {
    partner_signals_t *partners;
    reusable_t memory; /* of those */
    int missing;       /* partners that the present cycle is still waiting for */
    bool partner_has_stalled;
    ARRAY(int) owed; /* those that are signalled after it */
} signals_t;

/* Release them even if this fails. */
bool signals_create(signals_t *signals, const plan_t *plan);
void signals_release(signals_t *signals);

/* Finds whom a cycle waits for, and whom it signals. */
bool signals_open_cycle(signals_t *signals, const layout_t *layout, cycle_t cycle,
                        const work_list_t *work);

void signals_accept(signals_t *signals, int partner, cycle_t cycles);

static inline bool signals_await(const signals_t *signals, int partner)
{
    return signals->partners[partner].finished < signals->partners[partner].awaited;
}

#endif
