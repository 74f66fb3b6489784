/*
 * For the trace: how long a call waits for its peers, and for which. A wait is a silence, in which
 * the call is polled and nothing happens, while its route lacks something from another rank.
 */
#ifndef GPURING_OBSERVE_WAITS_H
#define GPURING_OBSERVE_WAITS_H

#include <stdbool.h>

enum {
    MOST_AWAITED = 8
};

typedef struct {
    int ranks[MOST_AWAITED];
    int count;
} awaited_t;

typedef struct {
    double seconds;
    awaited_t awaited; /* in the longest */
    double longest;

    /* The present silence. */
    double since, next_look;
    awaited_t awaited_now;
} waits_t;

/* After each poll. Returns whether it is time to call the next function. */
bool waits_note_poll(waits_t *waits, bool was_busy);

/* Takes a flag for each rank that the call now waits for. */
void waits_note_awaited(waits_t *waits, const bool *is_awaited, int ranks);

#endif
