/* Requests with the info key gpuring_enqueue, and the functions of lib/gpuring.h that take them. */
#ifndef GPURING_PROGRESS_ENQUEUE_H
#define GPURING_PROGRESS_ENQUEUE_H

#include "call/call.h"

/* Fails if the key's value is malformed. */
bool enqueue_is_asked_for(ompi_info_t *info, bool *is_asked_for);

/*
 * For the new request of such a call. It waits for all ranks, and frees the request if it fails.
 * Returns an MPI status.
 */
int enqueue_prepare(const call_t *call, ompi_request_t **handle);

#endif
