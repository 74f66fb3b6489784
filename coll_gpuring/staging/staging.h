/*
 * Makes staging buffers for the arguments that a route cannot use as they are, and orders the call
 * after the application's work on the default stream, or on the communicator's. It serves every
 * function, in every form.
 */
#ifndef GPURING_STAGING_STAGING_H
#define GPURING_STAGING_STAGING_H

#include "call/call.h"
#include "memory/pool.h"
#include "staging/mirror.h"
#include "staging/packing.h"

typedef struct {
    const argument_t *argument;
    char *address;            /* what the route uses instead of the argument's */
    ptrdiff_t *displacements; /* of a v variant's blocks from there, unless they are packed */
    bool exportable;          /* UCX may be given it */
    byte_range_t written;     /* what a store delivers: all, unless the route has got less */

    bool lasting;        /* it is a persistent call's, and so stays out of the pools */
    stream_t *stream;    /* NULL for host memory */
    bool shares_stream;  /* it is the send buffer's, which lies on the same GPU */
    bool blocks;         /* the thread waits for its copy, unless that waits for the application */
    allocation_t packed; /* a packed copy, if one is needed */
    typemaps_t typemaps;
    allocation_t device_loops;
    allocation_t result; /* of an in-place reduce_scatter, until its input has been read */
    mirror_t spread;     /* the packed copy again, laid out like the argument, if that is needed */
    bool spread_is_stale;

    /* A long one is packed by tile (tiles.h), and `packed` then holds only a few tiles. */
    bool may_go_by_tile, goes_by_tile;
} staging_buffer_t;

/*
 * It must stay in place until it is released, even if it could not be reserved. A route that takes
 * host buffers as they are reserves nothing, and leaves the call NULL.
 */
typedef struct {
    const call_t *call;
    staging_buffer_t send, receive;
} staging_t;

static inline bool staging_is_used(const staging_t *staging)
{
    return staging->call != NULL;
}

/* What a route needs of its arguments. */
typedef enum {
    STAGING_FOR_OPEN_MPI, /* in host memory, laid out as the arguments say */
    STAGING_FOR_MESSAGES, /* a packed copy in host memory, wherever the argument lies */
    STAGING_FOR_KERNELS,  /* in any memory, but each block dense, and aligned for the reduction */
    STAGING_IN_ONE_RUN,   /* that, with the blocks one after the other */
    STAGING_FOR_SCHEDULE, /* as for kernels, but a long argument may be packed by tile */
} staging_use_t;

static inline gpu_t *staging_gpu(const staging_buffer_t *buffer)
{
    return buffer->argument->location.gpu;
}

/* The two buffers may be on different GPUs, so each step enters its buffer's own context. */
#define ON_BOTH(staging, step, ...)                                                      \
    (IN_CONTEXT(staging_gpu(&(staging)->send), step(&(staging)->send, ##__VA_ARGS__)) && \
     IN_CONTEXT(staging_gpu(&(staging)->receive), step(&(staging)->receive, ##__VA_ARGS__)))

bool staging_reserve(staging_t *staging, const call_t *call, staging_use_t use,
                     reduction_t reduction);

/* From now on the result waits in the receive buffer's `result` for the store. */
bool staging_keep_result_apart(staging_t *staging);

/* For the files of this folder, in the buffer's context. */
bool staging_borrow(const staging_buffer_t *buffer, allocation_t *allocation, memory_kind_t kind,
                    size_t bytes);
packer_t staging_packer(const staging_buffer_t *buffer);

/* Begins to fill the staging buffers with what the call reads. */
bool staging_load(staging_t *staging);

/* Likewise, for buffers on one GPU whose stream is recording. It follows nothing. */
bool staging_record_load(const staging_t *staging);

/* Begins to deliver the result. */
bool staging_store(staging_t *staging);

/* Sets `finished` when the load or the store is. */
bool staging_poll(staging_t *staging, bool *finished);

/* After a failure: waits for what is queued, so that nothing writes to a buffer later. */
void staging_drain(staging_t *staging);

bool staging_release(staging_t *staging);

#endif
