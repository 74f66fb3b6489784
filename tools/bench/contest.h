/* Measures every algorithm against the model's choice, and makes rules for those that beat it. */
#ifndef GPURING_BENCH_CONTEST_H
#define GPURING_BENCH_CONTEST_H

#include <stdio.h>

#include "arguments.h"

/* By all ranks, which have the fitted constants. It writes the setting's line, if it has any rule.
 */
bool hold_contests(const arguments_t *arguments, int nodes, FILE *settings);

#endif
