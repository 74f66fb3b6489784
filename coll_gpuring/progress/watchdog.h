/*
 * Notices a call that makes no progress, finds out why, and says so or fails it. A call is not
 * stuck while any call on its communicator advances, on any rank: it may only be waiting for its
 * turn.
 */
#ifndef GPURING_PROGRESS_WATCHDOG_H
#define GPURING_PROGRESS_WATCHDOG_H

#include "operation/operation.h"

/* After each poll that has not ended the call. False, with the cause as the error, to fail it. */
bool watchdog_check(operation_t *operation);

/* When a call that was checked is over. */
void watchdog_forget(operation_t *operation);

/* For Open MPI's progress loop: reads notices, and watches the underlying component's blocking
 * calls. */
int watchdog_poll(void);

#endif
