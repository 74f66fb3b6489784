/*
 * The thread that advances nonblocking and persistent schedules while the program computes. It
 * calls nothing in Open MPI, so it works at any thread level. What needs Open MPI stays with the
 * program's own calls: the wire-up, connecting, the relay, the words for an error, and completing
 * the request.
 *
 * While it is awake it advances every call that suits it. That includes the short ones, which could
 * otherwise hold up those in line behind them.
 */
#ifndef GPURING_PROGRESS_THREAD_H
#define GPURING_PROGRESS_THREAD_H

#include "operation/operation.h"

/* Keeps the thread awake, if this call gains enough from that. Returns whether it does. */
bool progress_thread_hold(const operation_t *operation);
void progress_thread_release(void);

void progress_thread_stop(void);

#endif
