/* A call that has ended, as the report, the trace and the counters get it. */
#ifndef GPURING_OBSERVE_RECORD_H
#define GPURING_OBSERVE_RECORD_H

#include "algorithms/algorithm.h"
#include "call/call.h"
#include "engine/task.h"
#include "observe/waits.h"

enum {
    ON_HOST = 1,
    ON_DEVICE = 2,
    MEMORY_BITS = 2,
    PATH_BITS = 7
};

/* By bit. */
extern const char *const memory_names[MEMORY_BITS];
extern const char *const path_names[PATH_BITS];

/* Its strings are static, except for the communicator's name. */
typedef struct {
    const char *function, *communicator;
    function_id_t function_id;
    bool is_blocking;
    uint64_t identity, number;
    int ranks;
    int root;     /* in MPI_COMM_WORLD, or negative */
    size_t bytes; /* the payload */
    unsigned memories, paths;

    const char *algorithm;          /* or the reason why it went to the underlying component */
    const char *levels[MAX_LEVELS]; /* their algorithms, if its name has them */
    bool is_underlying;
    int channels;

    double start, seconds, wait_seconds;
    double model_seconds; /* 0 if the cost model, which is of GPUs, has no figure */
    awaited_t awaited;    /* in MPI_COMM_WORLD */

    /* What has slowed it down. The strings may be NULL. */
    size_t overflow_tiles, resumed_launches;
    const char *shortage, *slow_path, *why_in_cycles;
    const char *refused_algorithm, *refusal;
    bool lacked_progress_thread;
} call_record_t;

/* Why its data did not take the fastest path, or NULL. */
static inline const char *record_why_slow(const call_record_t *call)
{
    return call->slow_path != NULL ? call->slow_path : call->shortage;
}

/* These two write a few dozen bytes at most, as "host+device", and return where they end. */
char *write_flags(char *to, unsigned flags, const char *const *names, int count);
char *write_schedule(char *to, const call_record_t *call);

#endif
