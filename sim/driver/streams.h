#ifndef SIM_DRIVER_STREAMS_H
#define SIM_DRIVER_STREAMS_H

#include "driver/call.h"
#include "driver/scheduler.h"

/* ENTER for a call on a stream. Also declares `stream`. */
#define ENTER_STREAM(need, handle) \
    ENTER(need);                   \
    stream_t *stream;              \
    TRY(stream_find(handle, &stream))

CUresult stream_create(struct context *context, unsigned flags, stream_t **stream);

static inline bool stream_is_blocking(const stream_t *stream)
{
    return (stream->flags & CU_STREAM_NON_BLOCKING) == 0;
}

/* Also resolves the default streams, in the current context. Fails if the context has faulted. */
CUresult stream_find(CUstream handle, stream_t **stream);

/* Queues work in order with the legacy stream, and takes it over. NULL is a failed allocation. */
CUresult stream_submit(stream_t *stream, work_t *work);

/* Makes a stream's later work wait for a mark. */
CUresult stream_await(stream_t *stream, mark_t mark);

CUresult stream_synchronize(stream_t *stream);

#endif
