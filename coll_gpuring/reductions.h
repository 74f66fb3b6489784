/* Which kernel serves an MPI operator and datatype. */
#ifndef GPURING_REDUCTIONS_H
#define GPURING_REDUCTIONS_H

#include "cuda/reduction.h"
#include "ompi.h"

/* REDUCTION_NONE if there is none. */
reduction_t reduction_for(ompi_op_t *op, const ompi_datatype_t *type);

/* Whether Open MPI's own arithmetic gets this pair wrong. */
bool reduction_is_miscomputed(reduction_t reduction, const ompi_datatype_t *type);

#endif
