/* The application's CUDA streams, whose work a call must follow. The GPU's context must be current.
 */
#ifndef GPURING_CUDA_PROGRAM_STREAM_H
#define GPURING_CUDA_PROGRAM_STREAM_H

#include "cuda/gpu.h"

/* A CUstream. */
typedef uintptr_t program_stream_t;
#define PROGRAM_DEFAULT_STREAM ((program_stream_t)0) /* the legacy one */

/* Whether that stream is this GPU's. A default one is every GPU's. */
bool program_stream_is_on(program_stream_t stream, const gpu_t *gpu, bool *is_on_it);

/* Blocks until the work on the default stream has finished. */
bool program_stream_await_default(void);

#endif
