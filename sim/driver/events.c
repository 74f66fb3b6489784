#include "driver/clock.h"
#include "driver/contexts.h"
#include "driver/counters.h"
#include "driver/streams.h"

#include <stdlib.h>

typedef struct {
    object_t object;
    unsigned flags;
    mark_t mark; /* of the last record */
    double milliseconds;
} event_t;

typedef struct {
    work_t work;
    CUevent event;
} record_t;

static CUresult event_find(CUevent handle, event_t **event)
{
    *event = object_find(OBJECT_EVENT, handle);
    REQUIRE(*event != NULL, CUDA_ERROR_INVALID_HANDLE);
    return (*event)->object.context->fault;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    ENTER(NEEDS_CONTEXT);
    const unsigned known = CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS;
    REQUIRE_VALID(phEvent != NULL && (Flags & ~known) == 0);
    REQUIRE_VALID(!(Flags & CU_EVENT_INTERPROCESS) || (Flags & CU_EVENT_DISABLE_TIMING));
    event_t *event = object_create(OBJECT_EVENT, sizeof *event, call.context);
    REQUIRE(event != NULL, CUDA_ERROR_OUT_OF_MEMORY);
    event->flags = Flags;
    *phEvent = event->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent)
{
    ENTER(NEEDS_INIT);
    event_t *event = object_find(OBJECT_EVENT, hEvent);
    REQUIRE(event != NULL, CUDA_ERROR_INVALID_HANDLE);
    object_destroy(&event->object);
    count_call();
    return CUDA_SUCCESS;
}

static CUresult stamp_event(work_t *work, context_t *context)
{
    (void)context;
    event_t *event = object_find(OBJECT_EVENT, ((record_t *)work)->event);
    if (event != NULL && event->mark.ticket == work->ticket) {
        event->milliseconds = (double)host_clock() / MILLISECOND;
    }
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    ENTER_STREAM(NEEDS_INIT, hStream);
    event_t *event;
    TRY(event_find(hEvent, &event));
    REQUIRE(event->object.context == stream->object.context, CUDA_ERROR_INVALID_HANDLE);
    record_t *record = malloc(sizeof *record);
    REQUIRE(record != NULL, CUDA_ERROR_OUT_OF_MEMORY);
    *record = (record_t){.work.run = stamp_event, .event = hEvent};
    TRY(stream_submit(stream, &record->work));
    event->mark = stream_end(stream);
    counters.waits++;
    return CUDA_SUCCESS;
}

CUresult cuEventRecordWithFlags(CUevent hEvent, CUstream hStream, unsigned flags)
{
    ENTER(NEEDS_INIT);
    REQUIRE_VALID(flags == CU_EVENT_RECORD_DEFAULT);
    return cuEventRecord(hEvent, hStream);
}

CUresult cuEventQuery(CUevent hEvent)
{
    ENTER(NEEDS_INIT);
    event_t *event;
    TRY(event_find(hEvent, &event));
    return scheduler_poll(event->mark) ? event->object.context->fault : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    ENTER(NEEDS_INIT);
    event_t *event;
    TRY(event_find(hEvent, &event));
    const context_t *context = event->object.context;
    scheduler_wait(event->mark);
    return context->fault;
}

static CUresult event_time(CUevent handle, double *milliseconds)
{
    event_t *event;
    TRY(event_find(handle, &event));
    REQUIRE(event->mark.ticket != 0 && !(event->flags & CU_EVENT_DISABLE_TIMING),
            CUDA_ERROR_INVALID_HANDLE);
    TRY(cuEventQuery(handle));
    *milliseconds = event->milliseconds;
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
    ENTER(NEEDS_INIT);
    REQUIRE_VALID(pMilliseconds != NULL);
    double start;
    double end;
    TRY(event_time(hStart, &start));
    TRY(event_time(hEnd, &end));
    *pMilliseconds = (float)(end - start);
    return CUDA_SUCCESS;
}

/* No process can open this handle, but Open MPI's smcuda asks for one, and stalls without it. */
CUresult cuIpcGetEventHandle(CUipcEventHandle *pHandle, CUevent event)
{
    ENTER(NEEDS_INIT);
    event_t *found;
    TRY(event_find(event, &found));
    REQUIRE_VALID(pHandle != NULL);
    REQUIRE(found->flags & CU_EVENT_INTERPROCESS, CUDA_ERROR_INVALID_HANDLE);
    *pHandle = (CUipcEventHandle){0};
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags)
{
    ENTER_STREAM(NEEDS_INIT, hStream);
    REQUIRE_VALID(Flags == CU_EVENT_WAIT_DEFAULT);
    event_t *event;
    TRY(event_find(hEvent, &event));
    return stream_await(stream, event->mark);
}
