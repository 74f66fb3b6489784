/* What a graph capture forbids while it lasts. No work can be captured, so every graph is empty. */
#ifndef SIM_DRIVER_CAPTURE_H
#define SIM_DRIVER_CAPTURE_H

#include "driver/scheduler.h"

/* Each of these fails if a capture forbids the action, and then invalidates that capture. */
CUresult capture_check_call(const char *function);
CUresult capture_check_stream(const stream_t *stream);         /* work for it, a query or a wait */
CUresult capture_check_context(const struct context *context); /* a wait for all its streams */

#endif
