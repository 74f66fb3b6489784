#ifndef GPURING_TOOLS_OPTIONS_H
#define GPURING_TOOLS_OPTIONS_H

#include <getopt.h>
#include <stdbool.h>

enum {
    EXIT_USAGE = 2
};

/* Is told of every option, for those that may be repeated. */
typedef bool option_fn(void *context, int option, const char *value);

/*
 * getopt_long with faults that name the argument. Each entry's value is its index in `options` and
 * in `given`, which gets the last value, or an empty one for an option that takes none. -h is
 * --help. `visit` may be NULL.
 */
bool read_options(int count, char **words, const struct option *options, const char **given,
                  option_fn *visit, void *context);

/* After the options, and the arguments that the caller has taken by advancing `optind`. */
bool expect_no_more_arguments(int count, char **words);

#endif
