/* What became of a call, in the words that the report, the trace and the counters share. */
#ifndef GPURING_ROUTES_OUTCOME_H
#define GPURING_ROUTES_OUTCOME_H

#include "comm/context.h"
#include "routes/operation.h"
#include "settings/current.h"

enum {
    ON_HOST = 1,
    ON_DEVICE = 2,
    MEMORY_BITS = 2
};

/* They fill the gap in path_t. */
enum {
    PATH_STAGED = 16,
    PATH_LOCAL = 32,
    PATH_BITS = 7
};

/* By bit. */
extern const char *const memory_names[MEMORY_BITS];
extern const char *const path_names[PATH_BITS];

typedef struct {
    const char *algorithm;          /* or the reason why it went to the underlying component */
    const char *levels[MAX_LEVELS]; /* their algorithms, if its name has them */
    bool is_underlying;
    const scheduled_t *scheduled; /* NULL unless tiles were moved */
    unsigned memories, paths;
    size_t bytes; /* the payload */
    double seconds;
    double model_seconds; /* 0 if the cost model has no figure */
} outcome_t;

/* These two write a few dozen bytes at most, as "host+device", and return where they end. */
char *write_flags(char *to, unsigned flags, const char *const *names, int count);
char *write_schedule(char *to, const outcome_t *outcome);

unsigned paths_of_short_call(const short_call_t *call);

/* Whether any of the three, or a tool, wants to hear of it. */
static inline bool is_observed(const call_t *call)
{
    const bool is_counted = settings.report != REPORT_NONE || counters_are_read;
    return gpuring.trace != NULL || call->module->findings != NULL ||
           (is_counted && call->function->id != ID_barrier);
}

/* Tells them of an operation that has ended. */
void outcome_publish(const operation_t *operation, double seconds);

#endif
