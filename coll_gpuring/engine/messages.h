/* Gives a pipeline's spans to their carriers, where they are not written into a window. */
#ifndef GPURING_ENGINE_MESSAGES_H
#define GPURING_ENGINE_MESSAGES_H

#include "engine/cycle.h"

/* Offers a fragment of a combine's result to each of its readers that is not mapped. */
bool messages_send(pipeline_t *pipeline, const work_t *work, byte_range_t fragment);

/* Starts to fetch the offers that the present cycle and wave are waiting for. */
bool messages_fetch(pipeline_t *pipeline, const cycle_runner_t *runner, bool *busy);

/* Takes note of the transfers that have finished. */
bool messages_collect(pipeline_t *pipeline, const cycle_runner_t *runner, bool *busy);

/* The edge that an offer is for, or -1 with the error set if it fits none. */
int messages_find_edge(const pipeline_t *pipeline, const message_t *message);

#endif
