/*
 * A persistent call's rounds on the program's stream. A request with the info key gpuring_enqueue
 * has an operation of ROUTE_ROUNDS beside its ordinary one. That runs once, in the init: the ranks
 * fix their windows, and each records the launches of a round. These functions are for afterwards.
 */
#ifndef GPURING_OPERATION_ROUNDS_ROUNDS_H
#define GPURING_OPERATION_ROUNDS_ROUNDS_H

#include "operation/operation.h"

/* What keeps a call's rounds from being queued that all ranks know without a word; or NULL. */
const char *rounds_known_obstacle(const call_t *call, const routing_t *routing);

bool rounds_queue(operation_t *operation, program_stream_t stream);

/* Fails, with the cause, if a round has been ended. */
bool rounds_check(const operation_t *operation);

/* Before its release: waits for all work on its GPU, since graphs' replays cannot be counted. */
bool rounds_await(const operation_t *operation);

#endif
