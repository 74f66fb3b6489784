#ifndef GPURING_ENGINE_HOST_FOLD_H
#define GPURING_ENGINE_HOST_FOLD_H

#include "cuda/reduction.h"

/* What the kernels do, on the host and with the same bits. Operands need no alignment. */
void host_fold(reduction_t reduction, const fold_t *fold);

#endif
