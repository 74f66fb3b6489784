#include "cuda/ipc.h"

#include <string.h>

#include "cuda/driver.h"
#include "support/error.h"
#include "support/log.h"

_Static_assert(sizeof(ipc_handle_t) == sizeof(CUipcMemHandle), "the handle is copied whole");

static const ipc_handle_t refused;

void ipc_export(void *allocation, ipc_handle_t *handle)
{
    CUipcMemHandle exported;
    *handle = refused;
    if (driver.cuIpcGetMemHandle(&exported, (CUdeviceptr)allocation) == CUDA_SUCCESS) {
        memcpy(handle, &exported, sizeof *handle);
    }
}

char *ipc_import(const ipc_handle_t *handle)
{
    CUipcMemHandle exported;
    CUdeviceptr address;
    memcpy(&exported, handle, sizeof exported);
    if (memcmp(handle, &refused, sizeof refused) == 0) {
        error_set("cuIpcGetMemHandle failed in its process");
        return NULL;
    }
    if (!CUDA(cuIpcOpenMemHandle, &address, exported, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)) {
        return NULL;
    }
    return (char *)address;
}

void ipc_close(gpu_t *gpu, char *address)
{
    if (gpu_is_alive(gpu) && !IN_CONTEXT(gpu, CUDA(cuIpcCloseMemHandle, (CUdeviceptr)address))) {
        LOG(VERBOSE_START, "a pool stays mapped: %s", error_cause());
    }
}
