/* Writes to the log what was decided for a call, and why, if its level is VERBOSE_CALLS. */
#ifndef GPURING_OPERATION_LOG_H
#define GPURING_OPERATION_LOG_H

#include "operation/operation.h"
#include "support/log.h"

void log_route(const call_t *call, const routing_t *routing);

/* When the call is done. The caller checks the level, which saves it a function call. */
void log_short_call(const operation_t *operation);

/* Of a scheduled call: when its execution starts, and when that is complete. */
void log_schedule(const operation_t *operation);
void log_paths(const operation_t *operation);

#endif
