/* The requests of nonblocking and persistent calls, which Open MPI's progress loop drives. */
#ifndef GPURING_PROGRESS_REQUEST_H
#define GPURING_PROGRESS_REQUEST_H

#include "operation/operation.h"

typedef struct request {
    ompi_coll_base_nbc_request_t super; /* Open MPI's bindings cast a collective's request to it */
    operation_t *operation;
    atomic_bool is_running; /* hands it from the thread that completes it back to the program */
    bool holds_thread;      /* it keeps the progress thread awake */

    /* See enqueue.h. A request with the key and an operation has one of the other two. */
    bool has_enqueue_key;
    operation_t *rounds;
    char *why_not_queued;
} request_t;

/* NULL unless it is one of gpuring's. */
request_t *request_of(ompi_request_t *handle);

/* Releases and destroys its `rounds`, none of which may be queued. Returns an MPI status. */
int request_drop_rounds(request_t *request);

/*
 * Takes over the call's operation unless this fails, and starts it if it is nonblocking. A
 * persistent call that moves nothing on any rank has no operation.
 */
bool request_create(const call_t *call, operation_t *operation, ompi_request_t **handle_place);

void requests_stop(void);

#endif
