#ifndef GPURING_ALGORITHMS_PLAN_COLLECTIVE_H
#define GPURING_ALGORITHMS_PLAN_COLLECTIVE_H

#include <stdbool.h>

/* In the order of their names. */
typedef enum {
    ALLGATHER,
    ALLREDUCE,
    ALLTOALL,
    ALLTOALLV, /* stands for every irregular call: see irregular.h */
    BCAST,
    EXSCAN,
    GATHER,
    REDUCE,
    REDUCE_SCATTER,
    SCAN,
    SCATTER,
    COLLECTIVE_COUNT,
} collective_t;

/* Ends with NULL. */
extern const char *const collective_names[COLLECTIVE_COUNT + 1];

/* Whether every rank has a block of its own for every other. */
static inline bool collective_is_exchange(collective_t collective)
{
    return collective == ALLTOALL || collective == ALLTOALLV;
}

/* Allreduce, Allgather, Reduce_scatter, Bcast and Reduce. */
static inline bool collective_is_of_the_five(collective_t collective)
{
    return collective == ALLREDUCE || collective == ALLGATHER || collective == REDUCE_SCATTER ||
           collective == BCAST || collective == REDUCE;
}

static inline bool collective_is_scan(collective_t collective)
{
    return collective == SCAN || collective == EXSCAN;
}

/* Whether the vector consists of one block per rank. */
static inline bool collective_has_blocks(collective_t collective)
{
    return collective != ALLREDUCE && collective != BCAST && collective != REDUCE &&
           !collective_is_scan(collective);
}

static inline bool collective_has_root(collective_t collective)
{
    return collective == BCAST || collective == GATHER || collective == REDUCE ||
           collective == SCATTER;
}

static inline bool collective_reduces(collective_t collective)
{
    return collective == ALLREDUCE || collective == REDUCE || collective == REDUCE_SCATTER ||
           collective_is_scan(collective);
}

/* Allgather, bcast and scatter have no schedules of their own: they run another's backwards. */
static inline collective_t collective_forwards(collective_t collective)
{
    if (collective == ALLGATHER) {
        return REDUCE_SCATTER;
    }
    if (collective == BCAST) {
        return REDUCE;
    }
    if (collective == SCATTER) {
        return GATHER;
    }
    return collective;
}

#endif
