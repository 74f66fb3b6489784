/* Names for the reductions in operators.h, and the unit of work that kernels and the host share. */
#ifndef GPURING_CUDA_REDUCTION_H
#define GPURING_CUDA_REDUCTION_H

#include <stddef.h>

#include "cuda/operators.h"

typedef enum {
#define NAME_REDUCTION(name, T) REDUCTION_##name##_##T,
    FOR_EACH_REDUCTION(NAME_REDUCTION)
#undef NAME_REDUCTION
    REDUCTION_COUNT,
    REDUCTION_NONE = REDUCTION_COUNT,
} reduction_t;

/* Folds the sources from left to right into every destination. One source is a copy. */
typedef struct {
    size_t bytes;
    void *const *to;
    int destinations;
    const void *const *from;
    int sources;
} fold_t;

#endif
