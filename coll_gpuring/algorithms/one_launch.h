/*
 * A short call inside a node, as one kernel on each GPU. It has no plan of its own: it runs that of
 * a flat algorithm, its shape, in one tile. What differs is that the kernel waits for its peers'
 * data itself (cuda/flagged.h), so that a step costs no launch, and every byte counts twice.
 */
#ifndef GPURING_ALGORITHMS_ONE_LAUNCH_H
#define GPURING_ALGORITHMS_ONE_LAUNCH_H

#include "algorithms/algorithm.h"

enum {
    ONE_LAUNCH_MOST_RANKS = 16
};

/* The algorithms whose plans one_launch runs, fewest steps first. All fold in rank order, and so
 * give the same bits. Ends with NULL. */
extern const algorithm_t *const one_launch_shapes[];

/* The machine as that kernel finds it, apart from its own launch. */
model_t one_launch_model(const model_t *model, const topology_t *topology);

/* The size of a GPU's pool for flagged words, of which a call takes about half at most. */
static inline size_t flagged_pool_bytes(size_t scratch_bytes)
{
    return scratch_bytes / 16;
}

#endif
