/*
 * The runner for rounds on the program's stream. Where a pipeline would launch a cycle, wait for it
 * and signal, this only lists the launches of a whole call, once, and leaves the waits and the
 * signals to kernels (cuda/round.h). So no host takes part in a round.
 */
#ifndef GPURING_ENGINE_ROUNDS_H
#define GPURING_ENGINE_ROUNDS_H

#include "engine/layout.h"

/* These take the layout of a fixed task whose peers are all mapped. Its context is current. */

/* Gives the window its first contents, and waits for that. No peer may have begun a round. */
bool rounds_reset(const layout_t *layout, stream_t *stream);

/* Queues a round on a stream that is recording. `status` is the device's address of its status. */
bool rounds_record(const layout_t *layout, uint64_t status, stream_t *stream);

#endif
