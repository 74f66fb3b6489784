/* What a warm call on GPU buffers asks of a rank, found by laying it out as the executor does. */
#ifndef GPURING_PLAN_COUNTS_H
#define GPURING_PLAN_COUNTS_H

#include "algorithms/select/selection.h"

typedef struct {
    size_t launches;   /* and copies, except those that UCX makes */
    size_t messages;   /* the offers that it sends through UCX */
    size_t pool_bytes; /* of the GPU's pool */
} counts_t;

/* Whether count_call would be quick. */
bool can_count(const question_t *question, const choice_t *choice);

/* With separate, contiguous buffers, a CUDA-aware UCX, and room in the pool. */
bool count_call(const question_t *question, const choice_t *choice, int rank, int root,
                int max_blocks, counts_t *counts);

#endif
