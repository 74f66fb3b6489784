/* Fits the constants of gpuring's cost model to the machine that the job runs on. */
#ifndef GPURING_BENCH_TUNING_H
#define GPURING_BENCH_TUNING_H

#include "arguments.h"

/* By all ranks, before any time is spent. Rank 0 gets the error. */
bool may_tune(const arguments_t *arguments);

/* `node` has this node's ranks. `remark` describes the run, in comment lines. */
bool tune(const arguments_t *arguments, MPI_Comm node, const char *remark);

#endif
