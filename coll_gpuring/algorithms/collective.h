#ifndef GPURING_ALGORITHMS_COLLECTIVE_H
#define GPURING_ALGORITHMS_COLLECTIVE_H

#include <stdbool.h>

/* In the order of their names. */
typedef enum {
    ALLGATHER,
    ALLREDUCE,
    BCAST,
    REDUCE,
    REDUCE_SCATTER,
    COLLECTIVE_COUNT,
} collective_t;

/* Ends with NULL. */
extern const char *const collective_names[COLLECTIVE_COUNT + 1];

/* Whether the vector consists of one block per rank. */
static inline bool collective_has_blocks(collective_t collective)
{
    return collective == ALLGATHER || collective == REDUCE_SCATTER;
}

static inline bool collective_has_root(collective_t collective)
{
    return collective == BCAST || collective == REDUCE;
}

static inline bool collective_reduces(collective_t collective)
{
    return collective != ALLGATHER && collective != BCAST;
}

/* Allgather and bcast have no schedules of their own: they run a reduction's backwards. */
static inline collective_t collective_forwards(collective_t collective)
{
    return collective == ALLGATHER ? REDUCE_SCATTER : collective == BCAST ? REDUCE : collective;
}

#endif
