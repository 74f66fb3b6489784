/* Each device's primary context, which lives while it is retained. */
#include "common/machine.h"
#include "driver/call.h"
#include "driver/contexts.h"
#include "driver/devices.h"

static context_t *primaries[MAX_BOARDS];
static unsigned references[MAX_BOARDS];

static CUresult ensure_primary(CUdevice device)
{
    TRY(device_check(device));
    if (primaries[device] == NULL) {
        primaries[device] = context_new(device);
        REQUIRE(primaries[device] != NULL, CUDA_ERROR_OUT_OF_MEMORY);
        primaries[device]->primary = true;
    }
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    ENTER(NEEDS_INIT);
    REQUIRE_VALID(pctx != NULL);
    TRY(ensure_primary(dev));
    if (!primaries[dev]->alive) {
        TRY(context_start(primaries[dev]));
    }
    references[dev]++;
    *pctx = primaries[dev]->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    ENTER(NEEDS_INIT);
    TRY(device_check(dev));
    REQUIRE(references[dev] > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (--references[dev] == 0) {
        context_stop(primaries[dev]);
    }
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice dev)
{
    ENTER(NEEDS_INIT);
    TRY(ensure_primary(dev));
    context_stop(primaries[dev]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active)
{
    ENTER(NEEDS_INIT);
    REQUIRE_VALID(flags != NULL && active != NULL);
    TRY(ensure_primary(dev));
    *flags = primaries[dev]->flags;
    *active = primaries[dev]->alive;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice dev, unsigned flags)
{
    ENTER(NEEDS_INIT);
    REQUIRE_VALID(flags <= CONTEXT_FLAGS);
    TRY(ensure_primary(dev));
    context_set_flags(primaries[dev], flags);
    return CUDA_SUCCESS;
}
