/* What a scheduled call needs before it can run: a sequence number, a plan, and its peers. */
#ifndef GPURING_ROUTES_PLANNING_H
#define GPURING_ROUTES_PLANNING_H

#include "routes/operation.h"

/* These need the engine locked. */

/* For an irregular call, in the order of the communicator's calls. */
bool planning_begin(operation_t *operation);

/* Goes as far as it can through the wire-up, the choice of a plan, and meeting that plan's peers.
 */
bool planning_progress(operation_t *operation, bool *is_connected);

/* Once it is connected. */
tiling_t planning_tiling(const operation_t *operation);

void planning_release(operation_t *operation);

#endif
