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

static inline bool reduction_is_average(reduction_t reduction)
{
    return reduction == REDUCTION_avg_f32 || reduction == REDUCTION_avg_f64 ||
           reduction == REDUCTION_avg_fp16 || reduction == REDUCTION_avg_bf16;
}

/* Folds the sources from left to right into every destination. One source is a copy. */
typedef struct {
    size_t bytes;
    void *const *to;
    int destinations;
    const void *const *from;
    int sources;
    unsigned divisor; /* of an average's last fold, and otherwise 0 */
} fold_t;

#endif
