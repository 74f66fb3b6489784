/* The life of a context, its properties, and each thread's stack of current ones. */
#include "driver/contexts.h"

#include "driver/call.h"
#include "driver/capture.h"
#include "driver/counters.h"
#include "driver/devices.h"
#include "driver/memory.h"
#include "driver/streams.h"

#include <unistd.h>

enum {
    MAX_STACK_DEPTH = 64,
    API_VERSION = 3020,
};

static _Thread_local context_t *stack[MAX_STACK_DEPTH];
static _Thread_local int depth;

static context_t *current(void)
{
    return depth > 0 ? stack[depth - 1] : NULL;
}

context_t *context_new(CUdevice device)
{
    context_t *context = object_create(OBJECT_CONTEXT, sizeof *context, NULL);
    if (context != NULL) {
        context->device = device;
    }
    return context;
}

CUresult context_start(context_t *context)
{
    static unsigned long long last_id;
    if (machine.context_milliseconds > 0) {
        usleep((useconds_t)machine.context_milliseconds * 1000);
    }
    context->streams_made = 0;
    TRY(stream_create(context, CU_STREAM_DEFAULT, &context->legacy_stream));
    context->id = ++last_id;
    context->alive = true;
    context->peers = 0;
    context->fault = CUDA_SUCCESS;
    counters.contexts++;
    return CUDA_SUCCESS;
}

void context_stop(context_t *context)
{
    if (context->alive) {
        context->alive = false;
        context->flags = 0;
        scheduler_drain(NULL);
        memory_release_owned(context);
        objects_destroy_owned(context);
        counters.contexts--;
        count_call();
    }
}

CUresult context_find(CUcontext handle, context_t **context)
{
    *context = handle == NULL ? current() : object_find(OBJECT_CONTEXT, handle);
    REQUIRE(*context != NULL, CUDA_ERROR_INVALID_CONTEXT);
    return (*context)->alive ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

void context_set_flags(context_t *context, unsigned flags)
{
    context->flags = flags;
    if (flags & CONTEXT_SYNC_MEMOPS) {
        scheduler_wait(context->returned_early);
    }
}

CUresult cuCtxCreate_v4(CUcontext *pctx, CUctxCreateParams *ctxCreateParams, unsigned flags,
                        CUdevice dev)
{
    ENTER(NEEDS_INIT);
    REQUIRE_VALID(pctx != NULL && flags <= CONTEXT_FLAGS);
#if CUDA_VERSION >= 12050
    REQUIRE(ctxCreateParams == NULL ||
                (ctxCreateParams->numExecAffinityParams == 0 && ctxCreateParams->cigParams == NULL),
            CUDA_ERROR_NOT_SUPPORTED);
#else
    REQUIRE(ctxCreateParams == NULL, CUDA_ERROR_NOT_SUPPORTED);
#endif
    TRY(device_check(dev));
    context_t *context = depth < MAX_STACK_DEPTH ? context_new(dev) : NULL;
    REQUIRE(context != NULL, CUDA_ERROR_OUT_OF_MEMORY);
    context->flags = flags;
    TRY(context_start(context));
    stack[depth++] = context;
    *pctx = context->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v3(CUcontext *pctx, CUexecAffinityParam *paramsArray, int numParams,
                        unsigned flags, CUdevice dev)
{
    REQUIRE(paramsArray == NULL || numParams == 0, CUDA_ERROR_NOT_SUPPORTED);
    return cuCtxCreate_v4(pctx, NULL, flags, dev);
}

CUresult cuCtxCreate_v2(CUcontext *pctx, unsigned flags, CUdevice dev)
{
    return cuCtxCreate_v4(pctx, NULL, flags, dev);
}

CUresult cuCtxCreate(CUcontext *pctx, unsigned flags, CUdevice dev)
{
    return cuCtxCreate_v2(pctx, flags, dev);
}

CUresult cuCtxDestroy(CUcontext ctx)
{
    ENTER(NEEDS_INIT);
    context_t *context;
    REQUIRE_VALID(ctx != NULL);
    TRY(context_find(ctx, &context));
    REQUIRE(!context->primary, CUDA_ERROR_INVALID_CONTEXT);
    context_stop(context);
    depth -= current() == context;
    return CUDA_SUCCESS;
}

/* Makes a context current in place of the top `replaced` ones. A primary one need not be alive. */
static CUresult make_current(CUcontext handle, int replaced)
{
    context_t *context = object_find(OBJECT_CONTEXT, handle);
    REQUIRE(context != NULL && (context->alive || context->primary), CUDA_ERROR_INVALID_CONTEXT);
    REQUIRE(depth - replaced < MAX_STACK_DEPTH, CUDA_ERROR_OUT_OF_MEMORY);
    depth -= replaced;
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    ENTER(NEEDS_INIT);
    REQUIRE_VALID(ctx != NULL);
    return make_current(ctx, 0);
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    ENTER(NEEDS_INIT);
    if (ctx != NULL) {
        return make_current(ctx, depth > 0);
    }
    depth -= depth > 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    ENTER(NEEDS_INIT);
    REQUIRE(depth > 0, CUDA_ERROR_INVALID_CONTEXT);
    depth--;
    if (pctx != NULL) {
        *pctx = stack[depth]->object.handle;
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    ENTER(NEEDS_INIT);
    REQUIRE_VALID(pctx != NULL);
    *pctx = depth > 0 ? current()->object.handle : NULL;
    return CUDA_SUCCESS;
}

/* Defines the body of a query that stores an expression of `context` to `answer`. */
#define ANSWER(handle, answer, expression) \
    ENTER(NEEDS_INIT);                     \
    context_t *context;                    \
    REQUIRE_VALID((answer) != NULL);       \
    TRY(context_find(handle, &context));   \
    *(answer) = (expression);              \
    return CUDA_SUCCESS

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext ctx)
{
    ANSWER(ctx, device, context->device);
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    return cuCtxGetDevice_v2(device, NULL);
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId)
{
    ANSWER(ctx, ctxId, context->id);
}

CUresult cuCtxGetApiVersion(CUcontext ctx, unsigned *version)
{
    ANSWER(ctx, version, API_VERSION);
}

CUresult cuCtxGetFlags(unsigned *flags)
{
    ANSWER(NULL, flags, context->flags);
}

CUresult cuCtxSetFlags(unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE_VALID(flags <= CONTEXT_FLAGS);
    context_set_flags(call.context, flags);
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize_v2(CUcontext ctx)
{
    ENTER(NEEDS_INIT);
    context_t *context;
    TRY(context_find(ctx, &context));
    TRY(capture_check_context(context));
    counters.waits++;
    scheduler_drain(context);
    return context->fault;
}

CUresult cuCtxSynchronize(void)
{
    return cuCtxSynchronize_v2(NULL);
}

static CUresult set_peer_access(context_t *context, CUcontext handle, bool enable)
{
    context_t *peer;
    REQUIRE(handle != NULL, CUDA_ERROR_INVALID_CONTEXT);
    TRY(context_find(handle, &peer));
    REQUIRE(peer->device != context->device, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    const unsigned bit = 1U << peer->device;
    REQUIRE(((context->peers & bit) != 0) != enable,
            enable ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
    if (!enable) {
        scheduler_drain(context);
    }
    context->peers ^= bit;
    return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peerContext, unsigned Flags)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE_VALID(Flags == 0);
    return set_peer_access(call.context, peerContext, true);
}

CUresult cuCtxDisablePeerAccess(CUcontext peerContext)
{
    ENTER(NEEDS_CONTEXT);
    return set_peer_access(call.context, peerContext, false);
}
