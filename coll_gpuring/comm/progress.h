/* The lock around the engine, and the worker's progress between calls. */
#ifndef GPURING_COMM_PROGRESS_H
#define GPURING_COMM_PROGRESS_H

#include <stdbool.h>

void engine_lock(void);
void engine_unlock(void);

/* By this thread. The wire-up calls the PML with the lock held, and that may call back. */
bool engine_is_held(void);

/* Locks it, unless this thread has. Returns whether it did, for engine_leave. */
bool engine_enter(void);
void engine_leave(bool entered);

/*
 * A call can be complete here while UCX still owes a peer an acknowledgement, or the end of a
 * message. So after a call, Open MPI's progress loop keeps polling the worker, ever more rarely.
 * With the engine locked.
 */
void progress_linger(void);

void progress_stop(void);

#endif
