/* An MPI call cannot be part of a graph, and must be refused before it has told any rank of itself.
 */
#ifndef GPURING_OPERATION_CAPTURE_CHECK_H
#define GPURING_OPERATION_CAPTURE_CHECK_H

#include "call/call.h"

/* For a located call on a GPU. Fails if the stream that gpuring_stream names is being captured. */
bool call_check_capture(const call_t *call);

#endif
