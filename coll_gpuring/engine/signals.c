#include "engine/signals.h"

#include <assert.h>

#include "support/error.h"

bool signals_create(signals_t *signals, const plan_t *plan)
{
    signals->peers = reuse(&signals->memory, (size_t)plan->peer_count, sizeof *signals->peers);
    signals->missing = signals->owed.count = 0;
    signals->peer_has_stalled = false;
    return signals->peers != NULL;
}

void signals_release(signals_t *signals)
{
    free(signals->memory.memory);
    free(signals->owed.items);
    *signals = (signals_t){0};
}

static void await_cycles(signals_t *signals, int peer, cycle_t cycles)
{
    const bool was_awaited = signals_await(signals, peer);
    signals->peers[peer].awaited = MAX(signals->peers[peer].awaited, cycles);
    signals->missing += signals_await(signals, peer) - was_awaited;
}

void signals_accept(signals_t *signals, int peer, cycle_t cycles)
{
    const bool was_awaited = signals_await(signals, peer);
    signals->peers[peer].finished = MAX(signals->peers[peer].finished, cycles);
    signals->missing += signals_await(signals, peer) - was_awaited;
}

static bool owe_signal(signals_t *signals, int peer, cycle_t cycle)
{
    if (signals->peers[peer].told >= cycle + 1) {
        return true;
    }
    signals->peers[peer].told = cycle + 1;
    return ARRAY_PUSH(signals->owed, peer);
}

/*
 * The reader reads a launch's data in its own next cycle. A slot is written again two cycles later
 * at the earliest, so it is free once the reader has read all our launches but that of the last
 * cycle.
 */
static void note_write(signals_t *signals, int peer, cycle_t cycle, bool reuses_slot)
{
    cycle_t *read_by = signals->peers[peer].read_by;
    if (read_by[0] != cycle + 2) {
        read_by[2] = read_by[1];
        read_by[1] = read_by[0];
        read_by[0] = cycle + 2;
    }
    if (reuses_slot) {
        const bool wrote_last_cycle = read_by[1] == cycle + 1;
        await_cycles(signals, peer, read_by[wrote_last_cycle ? 2 : 1]);
    }
}

bool signals_open_cycle(signals_t *signals, const layout_t *layout, cycle_t cycle,
                        const work_list_t *work)
{
    const plan_t *plan = layout->task->plan;
    const bool frees_slots = layout->task->tiling.tiles > layout->slots;
    bool ok = true;
    signals->owed.count = 0;
    ARRAY_FOR_EACH (item, *work) {
        FOR_EACH_OFFER (offer, plan, item->op) {
            const int edge = plan->ops[offer].edges.first;
            if (layout_is_mapped(layout, edge)) {
                note_write(signals, plan->edges[edge].peer_index, cycle,
                           item->tile >= layout->slots);
                ok &= owe_signal(signals, plan->edges[edge].peer_index, cycle);
            }
        }
        const slice_t sources = plan->ops[item->op].edges;
        for (int edge = sources.first; edge < sources.first + sources.count; edge++) {
            if (layout_is_mapped(layout, edge)) {
                assert(cycle > 0);
                await_cycles(signals, plan->edges[edge].peer_index, cycle);
                ok &= !frees_slots || owe_signal(signals, plan->edges[edge].peer_index, cycle);
            }
        }
    }
    return ok;
}
