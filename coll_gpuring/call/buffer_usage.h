/*
 * What each MPI function reads and writes of its two buffers. A function shares its usage with
 * its v and w variants. They use only the arguments that are significant on this rank.
 */
#ifndef GPURING_CALL_BUFFER_USAGE_H
#define GPURING_CALL_BUFFER_USAGE_H

#include "call/call.h"

void describe_allgather(call_t *call);
void describe_allreduce(call_t *call);
void describe_alltoall(call_t *call);
void describe_barrier(call_t *call);
void describe_bcast(call_t *call);
void describe_exscan(call_t *call);
void describe_gather(call_t *call);
void describe_neighbor_allgather(call_t *call);
void describe_neighbor_alltoall(call_t *call);
void describe_reduce(call_t *call);
void describe_reduce_local(call_t *call);
void describe_reduce_scatter(call_t *call);
void describe_scatter(call_t *call);

#endif
