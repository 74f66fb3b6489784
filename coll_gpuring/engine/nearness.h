/*
 * Tells whether to copy a message of middling length through shared memory. Between cores that
 * share a cache, that beats the operating system's single copy. Between others it takes three
 * times as long. Neither unbound ranks nor virtual cores stay where they are, so the copies are
 * timed, and while they are slow they are tried only now and then.
 */
#ifndef GPURING_ENGINE_NEARNESS_H
#define GPURING_ENGINE_NEARNESS_H

#include <stdbool.h>
#include <stddef.h>

/* Of a peer in the node. Zeroed, it counts as near. */
typedef struct {
    size_t copied; /* bytes so far */
    bool was_slow;
    int messages_until_trial;
} nearness_t;

/* Each no brings the next trial nearer. */
bool nearness_favours_copy(nearness_t *nearness, size_t bytes);

void nearness_note_copy(nearness_t *nearness, size_t bytes, double seconds);

#endif
