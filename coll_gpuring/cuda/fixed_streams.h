/*
 * The CUDA streams that gpuring has on a GPU. A GPU has 8 work queues unless
 * CUDA_DEVICE_MAX_CONNECTIONS says otherwise, and a stream that waits holds up all others in its
 * queue. So there are few, made together so that they get different queues, and only one of them,
 * the follower, ever waits for the application. Private to this folder.
 */
#ifndef GPURING_CUDA_FIXED_STREAMS_H
#define GPURING_CUDA_FIXED_STREAMS_H

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct {
    CUstream handle;
    atomic_int users;
} fixed_stream_t;

typedef struct {
    fixed_stream_t shared[3]; /* for two pipelines, and a call beside theirs */
    fixed_stream_t follower;
} fixed_streams_t;

/* In the current context. On failure, it leaves none. */
bool fixed_streams_create(fixed_streams_t *streams);
void fixed_streams_destroy(fixed_streams_t *streams);

/* The shared one that has the fewest users. */
fixed_stream_t *fixed_streams_take(fixed_streams_t *streams);

/* NULL if it is in use: a second wait would hold up the first one's call. */
fixed_stream_t *fixed_streams_take_follower(fixed_streams_t *streams);

static inline fixed_stream_t *fixed_stream_join(fixed_stream_t *stream)
{
    stream->users++;
    return stream;
}

static inline void fixed_stream_leave(fixed_stream_t *stream)
{
    stream->users--;
}

#endif
