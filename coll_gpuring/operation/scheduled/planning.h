/* What a scheduled call needs before it can run: a sequence number, a plan, and its peers. */
#ifndef GPURING_OPERATION_SCHEDULED_PLANNING_H
#define GPURING_OPERATION_SCHEDULED_PLANNING_H

#include "operation/operation.h"

/* These need the engine locked. */

/* An irregular call is planned at once, and so must come in call order. */
bool planning_begin(operation_t *operation);

/* Goes as far as it can towards SCHEDULED_CONNECTED. */
bool planning_progress(operation_t *operation);

/* Once it is connected. */
tiling_t planning_tiling(const operation_t *operation);

void planning_release(operation_t *operation);

/* Once it is planned: whether the CPU runs this rank's steps between nodes. */
bool planning_folds_on_host(const operation_t *operation);

#endif
