#ifndef SIM_DRIVER_CONTEXTS_H
#define SIM_DRIVER_CONTEXTS_H

#include "common/machine.h"
#include "driver/scheduler.h"

enum {
    CONTEXT_SYNC_MEMOPS = 0x80, /* CU_CTX_SYNC_MEMOPS, which CUDA 12.0 lacks */
    CONTEXT_FLAGS = 0xff,
};

/* Never freed: a destroyed context may still be current, and a primary one comes back. */
typedef struct context {
    object_t object;
    CUdevice device;
    bool primary;
    bool alive;
    unsigned flags;
    unsigned peers; /* a bit for each device whose memory kernels may use */
    unsigned long long id;
    CUresult fault; /* sticky */
    stream_t *legacy_stream;
    unsigned streams_made;
    mark_t queues[MAX_WORK_QUEUES]; /* for each, what its last work needs before it can begin */
    mark_t returned_early;          /* the last "synchronous" call that did not wait */
} context_t;

/* A context that is not yet alive, or NULL. */
context_t *context_new(CUdevice device);
CUresult context_start(context_t *context);
void context_stop(context_t *context);

/* A live context; NULL names the current one. */
CUresult context_find(CUcontext handle, context_t **context);
void context_set_flags(context_t *context, unsigned flags);

/* Whether the context's kernels may use a device's memory. */
static inline bool context_reaches(const context_t *context, CUdevice device)
{
    return device == context->device || (context->peers & 1U << device) != 0;
}

#endif
