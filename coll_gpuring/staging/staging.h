/*
 * Makes staging buffers for the arguments that a route cannot use as they are, and orders the call
 * after the application's work on the default stream. It serves every function, in every form.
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

    bool lasting;        /* it is a persistent call's, and so stays out of the pools */
    stream_t *stream;    /* NULL for host memory */
    allocation_t packed; /* a packed copy, if one is needed */
    typemaps_t typemaps;
    allocation_t device_loops;
    allocation_t shifted; /* a piece of a result that moves within its buffer */
    mirror_t spread;      /* the packed copy again, laid out like the argument, if that is needed */
    bool spread_is_stale;
} staging_buffer_t;

/* It starts zeroed, and must stay in place until it is released, reserved or not. */
typedef struct {
    staging_buffer_t send, receive;
} staging_t;

/* For the underlying component: in host memory, laid out as the arguments say. */
bool staging_reserve_on_host(staging_t *staging, const call_t *call);

/* For kernels and schedules: in any memory, but each block dense, and aligned for the reduction. */
bool staging_reserve_packed(staging_t *staging, const call_t *call, reduction_t reduction);

/* Begins to fill the staging buffers with what the call reads. */
bool staging_load(staging_t *staging);

/* Begins to deliver the result, which starts `offset` bytes into the packed receive buffer. */
bool staging_store(staging_t *staging, size_t offset);

/* Sets `finished` when the load or the store is. */
bool staging_poll(staging_t *staging, bool *finished);

/* After a failure: waits for what is queued, so that nothing writes to a buffer later. */
void staging_drain(staging_t *staging);

bool staging_release(staging_t *staging);

#endif
