#ifndef GPURING_ENGINE_HOST_FOLD_H
#define GPURING_ENGINE_HOST_FOLD_H

#include "cuda/reduction.h"

/*
 * What the kernels do, on the host and with the same bits, whatever the thread's floating-point
 * mode is. Operands need no alignment.
 */
void host_fold(reduction_t reduction, const fold_t *fold);

/* The instruction sets that the loops are compiled for. A CPU that has one has those before it. */
typedef enum {
    SIMD_BASELINE,
    SIMD_AVX2,
    SIMD_AVX512,
} simd_t;

/* The one that host_fold uses on this CPU. */
simd_t host_widest_simd(void);

/* For tests, which compare all that the CPU has. */
void host_fold_with(simd_t simd, reduction_t reduction, const fold_t *fold);

#endif
