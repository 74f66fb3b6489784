/* Makes the record of an operation that has ended, for all who observe calls. */
#ifndef GPURING_OPERATION_OUTCOME_H
#define GPURING_OPERATION_OUTCOME_H

#include "observe/counters.h"
#include "observe/trace.h"
#include "operation/operation.h"

/* Whether the report, the trace, the counters or a tool wants to hear of the call. */
static inline bool is_observed(const call_t *call)
{
    const bool is_counted = settings.report != REPORT_NONE || counters_are_read;
    return trace_is_on() || call->module->findings != NULL ||
           (is_counted && call->function->id != ID_barrier);
}

void outcome_publish(const operation_t *operation, double seconds);

unsigned paths_of_short_call(const short_call_t *call);

#endif
