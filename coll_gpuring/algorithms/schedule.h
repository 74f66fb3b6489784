/* A schedule is an algorithm with all its choices made: enough to build a plan, and to cost it. */
#ifndef GPURING_ALGORITHMS_SCHEDULE_H
#define GPURING_ALGORITHMS_SCHEDULE_H

#include "algorithms/algorithm.h"
#include "algorithms/plan/lowering.h"

typedef struct {
    const algorithm_t *algorithm;
    hierarchy_t hierarchy;                 /* one level for a flat algorithm */
    const algorithm_t *levels[MAX_LEVELS]; /* innermost first */
    int channels;
    /* The CPU runs the steps between nodes, from pinned memory. It changes no message. */
    bool folds_on_host;
} schedule_t;

/*
 * The peers of a rank's blocks in an irregular call, in the order of its two buffers. A block that
 * the rank gives itself has the same index in both.
 */
typedef struct {
    int ranks; /* of the communicator */
    const int *destinations, *sources;
    int sent, received;
} pattern_t;

typedef struct {
    collective_t collective;
    schedule_t schedule;
    int rank, root; /* the root is 0 where there is none */
    buffers_t buffers;
    const pattern_t *pattern; /* for ALLTOALLV; NULL if there is a block for every rank */
} plan_request_t;

/* A request with a pattern needs no topology. NULL on failure. */
plan_t *schedule_plan(const topology_t *topology, const plan_request_t *request);

/* The cost of one tile. */
cost_t schedule_cost(const topology_t *topology, const model_t *model, const schedule_t *schedule,
                     collective_t collective, double tile_bytes);

/*
 * The rounds that a level takes, and all those above it. For a collective that runs forwards, and
 * is no exchange.
 */
int schedule_rounds_from(const topology_t *topology, const schedule_t *schedule,
                         collective_t collective, int level);

/* The size of the largest group at a level. */
static inline int schedule_group_size(const topology_t *topology, const hierarchy_t *hierarchy,
                                      int level)
{
    if (level < hierarchy->levels - 1) {
        return hierarchy->tiers[level]->largest;
    }
    return level == 0 ? topology->size : hierarchy->tiers[level - 1]->clusters;
}

bool schedule_equal(const schedule_t *a, const schedule_t *b);

/* Its one level is then its shape (one_launch.h). */
static inline bool schedule_is_one_launch(const schedule_t *schedule)
{
    return schedule->algorithm == &algorithm_one_launch;
}

static inline bool schedule_names_levels(const schedule_t *schedule)
{
    return schedule->algorithm == &algorithm_hierarchical || schedule_is_one_launch(schedule);
}

/* As a user would write it, such as "hierarchical/mesh/ring". */
string_t schedule_name(const schedule_t *schedule);

#endif
