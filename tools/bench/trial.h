/* One collective at one size: its buffers, its time, and the check of its result. */
#ifndef GPURING_BENCH_TRIAL_H
#define GPURING_BENCH_TRIAL_H

#include "common/device.h"
#include "observe/findings.h"
#include "subjects.h"
#include "timing.h"

typedef enum {
    BY_MPI,
    BY_STAGING, /* the program copies its buffers through pinned memory */
    BY_NCCL,
} method_t;

typedef struct {
    const subject_t *subject;
    MPI_Comm comm;
    size_t bytes; /* of the larger buffer, as in nccl-tests */
    memory_t memory;
    method_t method;
    double budget; /* seconds */
    bool overlaps; /* the call is nonblocking, and is also timed with a sleep before its wait */
    bool replays;  /* it is timed in a graph */
} trial_t;

typedef struct {
    size_t bytes;        /* rounded down to whole elements on every rank; 0 if that leaves none */
    timing_t timing;     /* has no repeats if the size was too small to measure */
    timing_t with_sleep; /* of as long as the call takes without one */
    timing_t kernels,
        with_kernels; /* likewise on a GPU: computing kernels alone, and beside the call */
    double algorithm_bandwidth, bus_bandwidth; /* GB/s */
    /* What ran on this rank. The findings are empty unless that is gpuring. */
    const char *component;
    call_findings_t findings;
} result_t;

/* It fails if the result is wrong. The caller must then end the job. */
bool trial_run(const trial_t *trial, result_t *result);

#endif
