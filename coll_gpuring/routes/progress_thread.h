/*
 * The thread that advances nonblocking and persistent calls while the program computes. It calls
 * nothing in Open MPI, so it works at any thread level. What needs Open MPI stays with the
 * program's own calls: the wire-up, connecting, the relay, the words for an error, and completing
 * the request.
 *
 * A call that has been handed over is advanced by whichever thread holds the engine's lock. The
 * first three functions need that lock.
 */
#ifndef GPURING_ROUTES_PROGRESS_THREAD_H
#define GPURING_ROUTES_PROGRESS_THREAD_H

#include "routes/operation.h"

/* For a scheduled call that is connected. It does so only once, and only if the call gains. */
void progress_thread_hand_over(operation_t *operation);

/* When the program's thread has seen the call end. It need not have been handed over. */
void progress_thread_take_back(operation_t *operation);

/* Likewise for those calls that a program has left in flight. */
void progress_thread_forget(module_t *module);

/* The program has started a call and is about to leave MPI, so the thread need not stand back. */
void progress_thread_take_over(void);

bool is_progress_thread(void);

void progress_thread_stop(void);

#endif
