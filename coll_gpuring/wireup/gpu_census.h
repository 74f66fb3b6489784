/*
 * Finds the first call by which every rank of a communicator in one node has passed GPU memory. All
 * ranks get the same answer, from two words of their boards. A rank that has passed none knows it
 * without looking, so a host program never waits. All functions need the engine locked.
 */
#ifndef GPURING_WIREUP_GPU_CENSUS_H
#define GPURING_WIREUP_GPU_CENSUS_H

#include "state/module.h"

typedef enum {
    CENSUS_UNDECIDED, /* some rank has yet to reach the call */
    CENSUS_SOME_LACK_GPUS,
    CENSUS_ALL_HAVE_GPUS
} census_t;

/* As of the call with this number. Every rank must ask, in each regular scheduled call. */
bool gpu_census(module_t *module, uint64_t call, census_t *census);

/* The ranks that leave it undecided for this rank's latest call. */
void gpu_census_mark_awaited(const module_t *module, bool *awaited);

#endif
