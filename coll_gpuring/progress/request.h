/* The requests of nonblocking and persistent calls, which Open MPI's progress loop drives. */
#ifndef GPURING_PROGRESS_REQUEST_H
#define GPURING_PROGRESS_REQUEST_H

#include "operation/operation.h"

/*
 * Takes over the call's operation unless this fails, and starts it if it is nonblocking. A
 * persistent call that moves nothing on any rank has no operation.
 */
bool request_create(const call_t *call, operation_t *operation, ompi_request_t **handle_place);

void requests_stop(void);

#endif
