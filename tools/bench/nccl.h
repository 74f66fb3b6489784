/* NCCL as a peer. It is loaded at run time. */
#ifndef GPURING_BENCH_NCCL_H
#define GPURING_BENCH_NCCL_H

#include "subjects.h"

/* On all ranks, each with a GPU of its own that is current. */
bool nccl_start(MPI_Comm comm);
bool nccl_stop(void);

bool nccl_serves(const subject_t *subject);

/* It has finished when this returns, as an MPI call would have. */
bool nccl_run(const subject_t *subject, const call_t *call);

/* Likewise on this stream, without a wait. */
bool nccl_queue(const subject_t *subject, const call_t *call, void *stream);

#endif
