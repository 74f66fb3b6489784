/*
 * Stands in for the buffers that a route cannot use as they are, and orders the call after the
 * application's work on the default stream. The underlying component needs host memory, laid out
 * as the datatype says. A schedule takes any memory, but needs the data packed and aligned.
 */
#ifndef GPURING_STAGING_H
#define GPURING_STAGING_H

#include "call.h"

typedef enum {
    STAGE_FOR_UNDERLYING,
    STAGE_FOR_SCHEDULE
} staging_purpose_t;

typedef struct {
    const argument_t *argument;
    char *address;    /* what the route uses instead of the argument's */
    bool exportable;  /* UCX may be given it */
    stream_t *stream; /* NULL for host memory */
    lease_t packed;   /* a packed copy, if one is needed */
    lease_t shifted;  /* a piece of a result that moves within its buffer */
    char *spread;     /* the packed copy again, laid out as the datatype says, if that is needed */
    size_t spread_bytes;
    bool spread_is_stale;
} stand_in_t;

/* It must stay in place until it is released. */
typedef struct {
    stand_in_t send, receive;
} staging_t;

/* Begins to fill the stand-ins with what the call reads. Release the staging even if this fails. */
bool staging_load(staging_t *staging, const call_t *call, staging_purpose_t purpose);

/* Begins to deliver the result, which starts `offset` bytes into the packed receive buffer. */
bool staging_store(staging_t *staging, size_t offset);

/* Sets `finished` when the load or the store is. */
bool staging_poll(staging_t *staging, bool *finished);

bool staging_release(staging_t *staging);

#endif
