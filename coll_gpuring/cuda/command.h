/* A launch or a copy, which can be issued at once or kept for later. Private to this folder. */
#ifndef GPURING_CUDA_COMMAND_H
#define GPURING_CUDA_COMMAND_H

#include <cuda.h>

#include "cuda/batch.h"
#include "support/array.h"

typedef struct {
    CUfunction kernel; /* NULL for a copy */
    geometry_t geometry;
    const void *from; /* a kernel's argument, or a copy's source */
    void *to;
    size_t bytes;
    CUcontext to_context, from_context; /* of a copy between two GPUs; otherwise NULL */
} command_t;

typedef ARRAY(command_t) commands_t;

struct recording {
    commands_t commands;
};

bool command_issue(const command_t *command, CUstream stream);

/* It copies a kernel's argument. */
bool commands_keep(commands_t *commands, command_t command);

/* Forgets them all, and keeps the list's memory. */
void commands_drop(commands_t *commands);

#endif
