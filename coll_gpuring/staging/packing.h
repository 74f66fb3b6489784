/* Copies between an argument's elements and their packed form, and touches no gap. */
#ifndef GPURING_STAGING_PACKING_H
#define GPURING_STAGING_PACKING_H

#include "cuda/stream.h"
#include "engine/task.h"
#include "staging/typemaps.h"

typedef struct {
    const argument_t *argument;
    stream_t *stream; /* which the copies are queued on; without one, the host makes them */
    ptrdiff_t shift;  /* from the argument's addresses to those of the elements */
    const typemaps_t *typemaps; /* for a stream, */
    const char *device_loops;   /* and their copy on its GPU */
} packer_t;

/*
 * `packed` is where the range's first byte lies. The range may cut elements, unless the
 * argument is scattered or padded.
 */
bool repack(const packer_t *packer, direction_t direction, byte_range_t range, char *packed);

#endif
