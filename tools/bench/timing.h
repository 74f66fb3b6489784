#ifndef GPURING_BENCH_TIMING_H
#define GPURING_BENCH_TIMING_H

#include <mpi.h>
#include <stdbool.h>

typedef struct {
    double seconds; /* the slowest rank's median */
    int repeats;
} timing_t;

/* For --tune: a smaller gain may be noise, or hold for one size only. */
static const double LEAST_GAIN = 1.1;

/*
 * Warms the step up, and repeats it for about `budget` seconds, each time after a barrier. With a
 * budget of 0, it times the step's first few runs instead. A rank that fails returns at once, so
 * the caller must end the job.
 */
bool time_step(MPI_Comm comm, double budget, bool (*step)(void *context), void *context,
               timing_t *timing);

#endif
