/* Prints what a warm call asks of each rank's GPU, for a script to judge. */
#include <stdio.h>

#include "trial.h"

static const char *const names[] = {"launches", "copies",   "waits",     "allocations",
                                    "imports",  "overlaps", "h2d_bytes", "d2h_bytes"};
static uint64_t costs[COUNT_OF(names)];

static void before(void)
{
    CUDA_OK(cuCtxSynchronize());
    for (int i = 0; i < COUNT_OF(names); i++) {
        costs[i] = device_counter(names[i]);
    }
}

static void after(void)
{
    for (int i = 0; i < COUNT_OF(names); i++) {
        costs[i] = device_counter(names[i]) - costs[i];
    }
}

static void measure(function_t function, int count, bool in_place)
{
    run_t *run = trial_prepare((trial_t){function, MPI_COMM_WORLD, count, .in_place = in_place,
                                         .input = DEVICE, .output = DEVICE, .before = before,
                                         .after = after});
    for (int round = 0; round < 2; round++) {
        trial_start(run);
        trial_finish(run);
    }
    trial_free(run);
    char line[256];
    int length = snprintf(line, sizeof line, "costs %s in_place=%d rank=%d",
                          function_names[function], in_place, world_rank);
    for (int i = 0; i < COUNT_OF(names); i++) {
        length += snprintf(line + length, sizeof line - (size_t)length, " %s=%llu", names[i],
                           (unsigned long long)costs[i]);
    }
    puts(line);
}

static void measure_all(int count)
{
    for (function_t function = 0; function < FUNCTION_COUNT; function++) {
        measure(function, count, false);
    }
    measure(ALLREDUCE, count, true);
    measure(ALLGATHER, count, true);
}

static void tiny(void)
{
    measure(ALLREDUCE, 4, false);
}

static void small(void)
{
    measure_all(1000);
}

static void large(void)
{
    measure(ALLREDUCE, 1 << 20, false);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"tiny", tiny}, {"small", small}, {"large", large}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
