/* One collective call on 32-bit integers, checked against a result computed here. */
#ifndef TEST_MPI_TRIAL_H
#define TEST_MPI_TRIAL_H

#include "harness.h"

typedef enum {
    ALLREDUCE,
    ALLGATHER,
    REDUCE_SCATTER,
    REDUCE_SCATTER_BLOCK,
    BCAST,
    REDUCE,
    FUNCTION_COUNT,
} function_t;

typedef struct {
    function_t function;
    MPI_Comm comm;
    int count; /* as MPI takes it; for reduce_scatter, the largest of the ranks' ragged counts */
    int root;
    bool in_place;
    memory_t input, output;
    size_t input_offset, output_offset; /* bytes */
    /* Optional: called on all ranks just before and just after the collective. */
    void (*before)(void), (*after)(void);
} trial_t;

extern const char *const function_names[FUNCTION_COUNT];

void run_trial(trial_t trial);

#endif
