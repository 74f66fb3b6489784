/* Finds the payload up to which the short route beats the schedules. */
#ifndef GPURING_BENCH_CROSSOVER_H
#define GPURING_BENCH_CROSSOVER_H

#include <stdio.h>

#include "arguments.h"

/* By all ranks. It writes the setting's line, and leaves the job with that value and route=auto. */
bool fit_small_bytes(const arguments_t *arguments, FILE *settings);

#endif
