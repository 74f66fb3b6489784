/* Which memory the engine works on, for each buffer of a scheduled call. */
#ifndef GPURING_OPERATION_SCHEDULED_BINDING_H
#define GPURING_OPERATION_SCHEDULED_BINDING_H

#include "operation/operation.h"

/* After the staging: sets memory aside for a result that cannot go straight to its buffer. */
bool reserve_result(operation_t *operation);

/* Where the call's buffers lie, as far as its plan depends on that. */
buffers_t buffers_of(const operation_t *operation);

/* Fills in the task's buffers. It must have its plan, its tiling and its resources. */
bool bind_buffers(operation_t *operation, task_t *task);

#endif
