/*
 * A communicator's calls in flight. Open MPI's progress loop polls those that have a request, and
 * the progress thread advances those that suit it.
 *
 * Scheduled calls that all ranks begin in the same order stand in line. Only the oldest few of them
 * are admitted, so that a poll costs the same however many are in flight. They are the same calls
 * on all ranks, so none waits in vain. The oldest always gets its memory.
 */
#ifndef GPURING_OPERATION_QUEUE_H
#define GPURING_OPERATION_QUEUE_H

#include "operation/operation.h"

/* These two need the engine locked. A call leaves the line when its schedule has ended. */
void queue_join_line(operation_t *operation);
void queue_leave_line(operation_t *operation);

/* From now on Open MPI's progress loop polls the operation, until it is over. */
void queue_leave_to_progress(operation_t *operation, struct request *request);

void queue_remove(operation_t *operation);

/* Zeroed, it is before the first operation of all communicators. */
typedef struct {
    operation_t *operation;
    int place; /* in its communicator's order of calls */
} queue_walk_t;

/* Moves on to the next operation to poll, or to NULL. Only one thread at a time may walk. */
void queue_walk(queue_walk_t *walk);

#endif
