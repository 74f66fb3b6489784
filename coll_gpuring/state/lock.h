/*
 * The engine's lock. It guards the UCX worker, the node's segment, and what the threads share of
 * each communicator's state. Nothing waits for another rank while it holds the lock.
 */
#ifndef GPURING_STATE_LOCK_H
#define GPURING_STATE_LOCK_H

#include <stdbool.h>

/* A thread may lock again: the wire-up calls the PML with the lock held, and that may call back. */
void engine_lock(void);
void engine_unlock(void);

/* False if any thread holds the lock, even this one. */
bool engine_try_lock(void);

/* For the progress thread, which gives way: also false if another has locked since its last try. */
bool engine_try_lock_politely(void);

/* The program is about to leave MPI, so the progress thread need not give way to it. */
void engine_forget_lockers(void);

bool engine_is_held(void); /* by this thread */

#endif
