/*
 * The arithmetic of a pipeline's cycle. A GPU waits for all of the cycle's data, and runs it as one
 * launch. The host folds each message as it comes, and passes that fragment on at once. A short
 * call in a node has one launch for all its cycles.
 */
#ifndef GPURING_ENGINE_CYCLE_H
#define GPURING_ENGINE_CYCLE_H

#include "engine/pipeline.h"

typedef struct {
    /* When the cycle's work has been listed. */
    bool (*open)(pipeline_t *pipeline);
    /* A fragment of an operand has come. If it is still in its message, this takes that over. */
    bool (*land)(pipeline_t *pipeline, int edge, byte_range_t fragment, message_t *eager);
    /* Sets `finished` when all results have been passed on. */
    bool (*advance)(pipeline_t *pipeline, bool *busy, bool *finished);
    /* Optional. See pipeline_rest. */
    bool (*rest)(pipeline_t *pipeline);
} cycle_runner_t;

extern const cycle_runner_t cycle_on_gpu, cycle_on_host, cycle_in_one_launch;

/* Once the paths are known: why this rank must run one_launch cycle by cycle, or NULL. */
const char *one_launch_obstacle(const layout_t *layout);

/* Prepares cycle_in_one_launch, before the first cycle. End it even if this fails. */
bool one_launch_begin(pipeline_t *pipeline);
void one_launch_end(one_launch_t *state);

/* Packs the tile that begins in this cycle, or unpacks the one that ends, if the task asks. */
bool pipeline_repack(const pipeline_t *pipeline, direction_t direction);

/* On a GPU: gives the signal to the peers that the cycle owes one, and takes theirs. */
void pipeline_signal(pipeline_t *pipeline, signal_t signal);
void pipeline_read_signals(pipeline_t *pipeline, bool *busy);

static inline const task_t *task_of(const pipeline_t *pipeline)
{
    return pipeline->layout->task;
}

static inline const work_t *work_of_edge(const pipeline_t *pipeline, int edge)
{
    return pipeline->ops[task_of(pipeline)->plan->edges[edge].op].work;
}

#endif
