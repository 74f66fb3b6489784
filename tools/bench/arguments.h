#ifndef GPURING_BENCH_ARGUMENTS_H
#define GPURING_BENCH_ARGUMENTS_H

#include "trial.h"

enum {
    MOST_SUBJECTS = 32
};

typedef struct {
    const char *answer; /* to --help or --version, which is then all there is to do */
    const subject_t *subjects[MOST_SUBJECTS];
    int subject_count;
    size_t least_bytes, most_bytes;
    long factor, nics;
    int memory; /* memory_t */
    int method; /* method_t */
    double budget;
    bool csv, kernel, blocks, overlap, graph, overwrites;
    const char *tuning_file;
} arguments_t;

extern const char *const memory_names[], *const method_names[];

bool parse_arguments(int count, char **words, arguments_t *arguments);

#endif
