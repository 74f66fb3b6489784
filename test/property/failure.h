/* Whether a check fails, MPI raises an error, or the process crashes or hangs, it says which draws
 * were under way and how to repeat them. */
#ifndef TEST_PROPERTY_FAILURE_H
#define TEST_PROPERTY_FAILURE_H

#include "call.h"

void failure_watch(void);

/* These consecutive draws come next, and have a limited time. */
void failure_note_draws(const call_t *calls, int count);

/* Adds what this rank has chosen for a prepared call. */
void failure_note_buffers(const call_t *call);

#endif
