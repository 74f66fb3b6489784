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

static inline bool reduction_is_weighted(reduction_t reduction)
{
    return reduction == REDUCTION_avg_fp16 || reduction == REDUCTION_avg_bf16;
}

static inline bool reduction_is_average(reduction_t reduction)
{
    return reduction == REDUCTION_avg_f32 || reduction == REDUCTION_avg_f64 ||
           reduction_is_weighted(reduction);
}

/* Folds the sources from left to right into every destination. One source is a copy. */
typedef struct {
    size_t bytes;
    void *const *to;
    int destinations;
    const void *const *from;
    int sources;
    unsigned divisor;   /* of an average's last fold, and otherwise 0 */
    const int *weights; /* of the sources, which a weighted reduction takes instead */
} fold_t;

/*
 * Gives each source of a weighted fold its factor, and returns their sum, which the result is
 * divided by. They are the weights, halved until that sum is at most 1: so no partial result
 * overflows, although bfloat16 has the range of an f32. Halving changes no bit of the quotient.
 */
static inline f32 fold_factors(const fold_t *fold, f32 *factors)
{
    f32 total = 0;
    for (int i = 0; i < fold->sources; i++) {
        total += (f32)fold->weights[i];
    }
    f32 scale = 1;
    while (total * scale > 1) {
        scale /= 2;
    }
    for (int i = 0; i < fold->sources; i++) {
        factors[i] = (f32)fold->weights[i] * scale;
    }
    return total * scale;
}

#endif
