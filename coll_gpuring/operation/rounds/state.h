/* What an operation of ROUTE_ROUNDS has. It lasts as long as its request. */
#ifndef GPURING_OPERATION_ROUNDS_STATE_H
#define GPURING_OPERATION_ROUNDS_STATE_H

#include "cuda/recording.h"
#include "oob/gathering.h"
#include "operation/rounds/watch.h"

typedef enum {
    ROUNDS_COMPARING_BUFFERS,
    ROUNDS_MAPPING,
    ROUNDS_COMPARING_MAPPINGS,
} rounds_step_t;

typedef struct {
    rounds_step_t step;
    gathering_t ballots;
    string_t obstacle; /* why its rounds cannot be queued, alike on all ranks; or empty */

    gpu_t *gpu;             /* NULL if this rank has no data */
    recording_t *recording; /* of one round */
    round_status_t *status;
    round_watch_t *watch;
    bool has_been_queued;
} rounds_t;

#endif
