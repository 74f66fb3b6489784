/* Legacy IPC: a handle names a whole allocation to the other processes of its host. */
#include "common/machine.h"
#include "driver/call.h"
#include "driver/contexts.h"
#include "driver/counters.h"
#include "driver/devices.h"
#include "driver/memory.h"

#include <string.h>

typedef struct {
    extent_t extent;
    uint64_t board;
    uint64_t checksum;
} ipc_handle_t;

_Static_assert(sizeof(ipc_handle_t) <= sizeof(CUipcMemHandle), "CUDA fixes a handle's size");

/* It covers the host's name, since simulated hosts may share /proc. */
static uint64_t checksum(const ipc_handle_t *handle)
{
    const unsigned char *bytes = (const unsigned char *)handle;
    uint64_t sum = machine.host;
    for (size_t i = 0; i < offsetof(ipc_handle_t, checksum); i++) {
        sum = scramble(sum + bytes[i] + 1);
    }
    return sum;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *pHandle, CUdeviceptr dptr)
{
    ENTER(NEEDS_CONTEXT);
    const allocation_t *allocation = memory_find(dptr);
    REQUIRE_VALID(pHandle != NULL && allocation != NULL && allocation->kind == MEMORY_DEVICE);
    ipc_handle_t handle = {.extent = allocation->extent,
                           .board = (uint64_t)device_board(allocation->device)};
    handle.checksum = checksum(&handle);
    memset(pHandle, 0, sizeof *pHandle);
    memcpy(pHandle, &handle, sizeof handle);
    return CUDA_SUCCESS;
}

static bool reaches_board(const context_t *context, int board)
{
    for (CUdevice device = 0; device_check(device) == CUDA_SUCCESS; device++) {
        if (device_board(device) == board) {
            return context_reaches(context, device);
        }
    }
    return false;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned Flags)
{
    ENTER(NEEDS_CONTEXT);
    ipc_handle_t opened;
    memcpy(&opened, &handle, sizeof opened);
    REQUIRE_VALID(pdptr != NULL && Flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    REQUIRE_VALID(opened.checksum == checksum(&opened));
    REQUIRE(!backing_is_own(&opened.extent), CUDA_ERROR_INVALID_CONTEXT);
    REQUIRE(Flags != 0 || reaches_board(call.context, (int)opened.board),
            CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);

    allocation_t *allocation = memory_find_import(call.context, &opened.extent);
    if (allocation == NULL) {
        const allocation_t model = {.kind = MEMORY_IMPORTED,
                                    .context = call.context,
                                    .size = opened.extent.size,
                                    .extent = opened.extent,
                                    .board = (int)opened.board};
        TRY(memory_create(model, &allocation));
    }
    allocation->opens++;
    *pdptr = allocation->address;
    return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr dptr)
{
    ENTER(NEEDS_CONTEXT);
    allocation_t *allocation = memory_find(dptr);
    REQUIRE_VALID(allocation != NULL && allocation->kind == MEMORY_IMPORTED &&
                  allocation->address == dptr);
    if (--allocation->opens > 0) {
        return CUDA_SUCCESS;
    }
    counters.imports_closed++;
    return memory_release(dptr);
}
