/*
 * The log of coll_gpuring_verbose. It is here so that every layer can write to it. The component
 * connects it to one of Open MPI's output streams, and until then it is silent.
 */
#ifndef GPURING_SUPPORT_LOG_H
#define GPURING_SUPPORT_LOG_H

#include <stdbool.h>

typedef enum {
    VERBOSE_START = 1, /* what was found: GPUs, links, NICs, UCX and mappings */
    VERBOSE_CALLS = 2, /* each call's route, schedule and paths, with the reasons */
    VERBOSE_STEPS = 3, /* each cycle of its pipelines */
} verbosity_t;

typedef void log_writer_fn(const char *line);

/* Before any other thread may log. A verbosity of 0 silences it. */
void log_connect(int verbosity, log_writer_fn *writer);

/* Private; LOG reads it inline, so that a silent log costs one comparison. */
extern int log_verbosity;

static inline bool log_is_on(verbosity_t level)
{
    return __builtin_expect(log_verbosity >= (int)level, false);
}

void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The arguments are evaluated only if the line is written. */
#define LOG(level, ...)            \
    do {                           \
        if (log_is_on(level)) {    \
            log_line(__VA_ARGS__); \
        }                          \
    } while (0)

#endif
