/* What a graph capture takes, and what it forbids while it lasts. */
#ifndef SIM_DRIVER_CAPTURE_H
#define SIM_DRIVER_CAPTURE_H

#include "driver/scheduler.h"

bool capture_is_under_way(const stream_t *stream);

/* For such a stream, and work that a graph can hold. Takes the work over. */
CUresult capture_keep(const stream_t *stream, work_t *work);

/* Each of these fails if a capture forbids the action, and then invalidates that capture. */
CUresult capture_check_call(const char *function);
CUresult capture_check_stream(const stream_t *stream);         /* work for it, a query or a wait */
CUresult capture_check_context(const struct context *context); /* a wait for all its streams */

#endif
