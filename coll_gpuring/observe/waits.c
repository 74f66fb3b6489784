#include "observe/waits.h"

#include "support/clock.h"

/* A shorter silence is a message's latency, and not worth a look at all ranks. */
static const double least_silence = 50e-6;

bool waits_note_poll(waits_t *waits, bool was_busy)
{
    if (!was_busy) {
        const double now = clock_seconds();
        if (waits->since == 0) {
            waits->since = now;
            waits->next_look = now + least_silence;
        }
        return now >= waits->next_look;
    }
    if (waits->awaited_now.count > 0) {
        const double seconds = clock_seconds() - waits->since;
        waits->seconds += seconds;
        if (seconds > waits->longest) {
            waits->longest = seconds;
            waits->awaited = waits->awaited_now;
        }
    }
    waits->since = 0;
    waits->awaited_now.count = 0;
    return false;
}

/* A wire-up goes on without saying so, and so the ranks are asked for again, ever more rarely. */
void waits_note_awaited(waits_t *waits, const bool *is_awaited, int ranks)
{
    waits->next_look = waits->since + 2 * (clock_seconds() - waits->since);
    awaited_t *awaited = &waits->awaited_now;
    awaited->count = 0;
    for (int rank = 0; rank < ranks && awaited->count < MOST_AWAITED; rank++) {
        if (is_awaited[rank]) {
            awaited->ranks[awaited->count++] = rank;
        }
    }
}
