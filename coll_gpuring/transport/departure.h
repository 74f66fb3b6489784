/*
 * Stopping where Open MPI has no fence, so that a late peer may still be in a call. Its UCX drops
 * what it has not read once this process's sockets close. So each process bids its peers farewell,
 * and keeps its worker until it has theirs: in MPI_Finalize for a moment, and then as it exits.
 */
#ifndef GPURING_TRANSPORT_DEPARTURE_H
#define GPURING_TRANSPORT_DEPARTURE_H

#include "transport/worker.h"

/* Listens for farewells. */
bool departure_prepare(worker_t *worker);

/* Stops the worker. Without a fence that takes a few seconds at most, however late a peer is. */
void worker_depart(worker_t *worker, bool has_fence);

#endif
