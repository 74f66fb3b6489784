#include "timing.h"

#include "support/array.h"

enum {
    LEAST_REPEATS = 5,
    COLD_REPEATS = 15,
    MOST_REPEATS = 5000
};

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static bool slowest_median(MPI_Comm comm, bool (*step)(void *), void *context, timing_t *timing)
{
    static double times[MOST_REPEATS];
    for (int i = 0; i < timing->repeats; i++) {
        MPI_Barrier(comm);
        const double start = MPI_Wtime();
        if (!step(context)) {
            return false;
        }
        times[i] = MPI_Wtime() - start;
    }
    qsort(times, (size_t)timing->repeats, sizeof *times, compare_times);
    MPI_Allreduce(&times[timing->repeats / 2], &timing->seconds, 1, MPI_DOUBLE, MPI_MAX, comm);
    return true;
}

bool time_step(MPI_Comm comm, double budget, bool (*step)(void *context), void *context,
               timing_t *timing)
{
    if (budget == 0) {
        timing->repeats = COLD_REPEATS;
        return slowest_median(comm, step, context, timing);
    }
    /* The second pass warms up what takes many calls, such as a transport's ring of buffers. */
    timing->repeats = LEAST_REPEATS;
    for (int pass = 0; pass < 2; pass++) {
        if (!slowest_median(comm, step, context, timing)) {
            return false;
        }
        const double affordable = budget / (2 - pass) / MAX(timing->seconds, 1e-9);
        timing->repeats = (int)MIN(MAX(affordable, LEAST_REPEATS), MOST_REPEATS);
    }
    return slowest_median(comm, step, context, timing);
}
