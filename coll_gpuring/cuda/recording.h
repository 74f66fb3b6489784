/* Launches and copies that are kept, and queued on the program's stream again and again. */
#ifndef GPURING_CUDA_RECORDING_H
#define GPURING_CUDA_RECORDING_H

#include "cuda/program_stream.h"

/* stream_end_recording makes one. */
typedef struct recording recording_t;

/* In the GPU's context. It waits for nothing and allocates nothing, and the stream may be captured.
 */
bool recording_queue(const recording_t *recording, program_stream_t stream);

int recording_length(const recording_t *recording);

/* Accepts NULL. */
void recording_destroy(recording_t *recording);

#endif
