/*
 * coll_gpuring_trace: a file for each rank in the Chrome trace format, as docs/tracing.md describes
 * it. Calls are recorded, and written in batches. If that fails, tracing ends.
 */
#ifndef GPURING_ROUTES_TRACE_H
#define GPURING_ROUTES_TRACE_H

#include "comm/context.h"
#include "routes/outcome.h"

/* If the setting asks for it. A failure costs a message, and the trace. */
void trace_open(void);
void trace_close(void);

static inline bool trace_is_on(void)
{
    return atomic_load_explicit(&gpuring.trace, memory_order_relaxed) != NULL;
}

/* With the engine locked. */
void trace_add(const operation_t *operation, const outcome_t *outcome);

#endif
