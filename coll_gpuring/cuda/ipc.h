/* Maps one process's device memory into another's current context. */
#ifndef GPURING_CUDA_IPC_H
#define GPURING_CUDA_IPC_H

#include "cuda/gpu.h"

typedef struct {
    char bytes[64];
} ipc_handle_t;

/* If the driver refuses, the handle is one that no process can open. */
void ipc_export(void *allocation, ipc_handle_t *handle);

/*
 * NULL, with the cause as the error, if the driver refuses, as it does without peer access. The
 * mapping goes with the context.
 */
char *ipc_import(const ipc_handle_t *handle);

/* It may wait for the GPU. The context may have ended, and the mapping with it. */
void ipc_close(gpu_t *gpu, char *address);

#endif
