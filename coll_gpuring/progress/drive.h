/* Drives an operation in the program's thread, and lets the watchdog and the observers see it. */
#ifndef GPURING_PROGRESS_DRIVE_H
#define GPURING_PROGRESS_DRIVE_H

#include "operation/operation.h"

/* Poll it at least once after this, and then until it is over. */
void drive_start(operation_t *operation);

/* Returns whether anything happened. */
bool drive_poll(operation_t *operation);

/* Starts a blocking call, and waits until it is over. */
void drive_to_end(operation_t *operation);

/*
 * After a call that may have ended without Open MPI's progress loop. A program that repeats short
 * calls until a message has come would otherwise never see that message move.
 */
void let_messages_move(const operation_t *operation);

#endif
