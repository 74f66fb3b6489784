/* Writes to the log what was decided for a call, and why. Call these at VERBOSE_CALLS. */
#ifndef GPURING_ROUTES_DECISIONS_H
#define GPURING_ROUTES_DECISIONS_H

#include "routes/operation.h"

void log_route(const call_t *call, const routing_t *routing);

/* Of a scheduled call: when its execution starts, and when that is complete. */
void log_short_call(const operation_t *operation);
void log_schedule(const operation_t *operation);
void log_paths(const operation_t *operation);

#endif
