/*
 * Stopping where Open MPI has no fence, so that a late peer may still be in a call. Its UCX drops
 * what it has not read once this process's sockets close. So each process tells its peers that it
 * disconnects, and keeps its worker until they have done so too: in MPI_Finalize for a moment, and
 * then as it exits.
 */
#ifndef GPURING_TRANSPORT_DISCONNECT_H
#define GPURING_TRANSPORT_DISCONNECT_H

#include "transport/worker.h"

/* Listens for disconnect messages. */
bool disconnect_prepare(worker_t *worker);

/* Stops the worker. Without a fence that takes a few seconds at most, however late a peer is. */
void worker_disconnect(worker_t *worker, bool has_fence);

#endif
