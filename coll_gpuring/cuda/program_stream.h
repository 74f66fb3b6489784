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

/* Whether the number can be a stream's handle. The driver would crash on a small one, such as an
 * index. */
static inline bool program_stream_is_plausible(program_stream_t stream)
{
    const program_stream_t last_special = 2; /* cudaStreamPerThread */
    const program_stream_t least_address = 4096;
    return stream <= last_special || stream >= least_address;
}

typedef enum {
    STREAM_IS_IDLE,
    STREAM_IS_BUSY,
    STREAM_IS_CAPTURED
} stream_state_t;

/* It spoils no capture, and needs no context: without one, a default stream is idle. */
bool program_stream_ask(program_stream_t stream, stream_state_t *state);

/* Only whether it is being captured. */
bool program_stream_is_captured(program_stream_t stream, bool *is_captured);

/* Blocks until the work on the default stream has finished. */
bool program_stream_await_default(void);

#endif
