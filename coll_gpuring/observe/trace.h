/*
 * coll_gpuring_trace: a file for each rank in the Chrome trace format, as docs/tracing.md describes
 * it. Calls are recorded, and written in batches. If that fails, tracing ends.
 */
#ifndef GPURING_OBSERVE_TRACE_H
#define GPURING_OBSERVE_TRACE_H

#include "observe/record.h"

/* If the setting asks for it. A failure costs a message, and the trace. */
void trace_open(void);
void trace_close(void);

extern struct trace *_Atomic current_trace; /* NULL unless one is being written */

static inline bool trace_is_on(void)
{
    return atomic_load_explicit(&current_trace, memory_order_relaxed) != NULL;
}

/* With the engine locked. */
void trace_add(const call_record_t *call);

#endif
