#ifndef GPURING_TOOLS_OPTIONS_H
#define GPURING_TOOLS_OPTIONS_H

#include <getopt.h>
#include <stdbool.h>

enum {
    EXIT_USAGE = 2,
    NO_MORE_OPTIONS = -1
};

/*
 * getopt_long with faults that name the argument. Each entry's value is its index in `options`.
 * -h is --help, and `value` is empty for an option that takes none.
 */
bool next_option(int count, char **words, const struct option *options, int *option,
                 const char **value);

/* After the options, and the arguments that the caller has taken by advancing `optind`. */
bool expect_no_more_arguments(int count, char **words);

#endif
